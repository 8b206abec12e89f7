import numpy as np
import pandas as pd
import pytest
import xarray as xr
from grouped import counts, curves, meta_analysis, nested, with_many_levels
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg._design.terms.groups import level_ids, level_label
from stanreg._report.describe import as_code
from stanreg._storage.names import variable_name


@pytest.mark.grid
@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize("make", [nested, counts, curves, meta_analysis])
def test_a_fit_survives_saving(make, data, tmp_path):
    fit = make()
    fit.save(tmp_path / "fit.nc", data=data)
    loaded, rows = sr.load(tmp_path / "fit.nc"), fit.data
    assert (str(loaded), as_code(loaded._fitted)) == (str(fit), as_code(fit._fitted))
    for groups in ("own", "new", "typical"):
        expected = fit.predict(kind="observation", groups=groups)
        pd.testing.assert_frame_equal(loaded.predict(rows, "observation", groups=groups), expected)
    for name in (block.terms.name for block in fit._model.groups):
        pd.testing.assert_frame_equal(
            loaded.group_effects(name).draws, fit.group_effects(name).draws
        )
    np.testing.assert_array_equal(loaded.prior_predictive(rows, 9), fit.prior_predictive(draws=9))


def test_other_readers_find_the_effects_by_level_and_term(tmp_path):
    nested().save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        found = tree["posterior"]["effects|school"].sel(school="3", school_term="x").to_numpy()
    np.testing.assert_array_equal(found.ravel(), nested().group_effects("school").draws["x[3]"])


def test_single_precision_stays(tmp_path):
    with_many_levels(2000).save(tmp_path / "fit.nc")
    draws = sr.load(tmp_path / "fit.nc").group_effects().draws
    assert (set(draws.dtypes), draws.iloc[0, -1]) == ({np.dtype("float32")}, 1999)


@given(st.lists(st.text("a/∕_\0\\x0", min_size=1, max_size=4), unique=True))
def test_any_names_become_distinct_variables(names):
    taken = []
    for name in names:
        taken.append(variable_name(name, taken))
    assert len(set(taken)) == len(names)
    assert not set("".join(taken)) & {"/", "\0"}


@given(st.lists(st.text('a:" \n\r', min_size=1, max_size=4), min_size=1, max_size=3))
def test_a_label_gives_back_its_ids(ids):
    assert level_ids(level_label(tuple(ids)), len(ids)) == tuple(ids)
