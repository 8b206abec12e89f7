import datetime
import json
import pickle
import subprocess
import sys

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dateutil import tz
from support import FAMILIES, FEW_DRAWS, PAIRS, PRIORS, REFERENCE, few_draws, simulate

import stanreg as sr
from stanreg._storage.document import read_fit, write_fit


def assert_same_fit(loaded, fit):
    pd.testing.assert_frame_equal(loaded.draws, fit.draws)
    expected = fit.predict(kind="observation")
    pd.testing.assert_frame_equal(loaded.predict(kind="observation"), expected, check_freq=False)
    np.testing.assert_allclose(loaded.log_likelihood(), fit.log_likelihood(), rtol=1e-12)
    assert (str(loaded), loaded.provenance) == (str(fit), fit.provenance)


@pytest.mark.grid
@few_draws
@pytest.mark.parametrize(("family", "prior"), PAIRS)
def test_a_fit_survives_saving_and_pickle(family, prior, tmp_path):
    data = simulate(family).assign(**{"g/é": ["x", "y", "z"] * 50, "k": [1, 2.5] * 75})
    options = {"family": FAMILIES[family], "prior": PRIORS[prior], "weights": "w", "offset": "o"}
    fit = sr.fit("y ~ a + b + poly(c, 2) + `g/é` + C(k)", data, seed=1, **options, **FEW_DRAWS)
    fit.save(tmp_path / "fit.nc")
    assert_same_fit(sr.load(tmp_path / "fit.nc"), fit)
    assert_same_fit(pickle.loads(pickle.dumps(fit)), fit)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("abc") * 10, name="who"),
        pd.date_range("2024-03-30", periods=30, tz="Europe/Paris"),
        pd.date_range("2024-03-30", periods=30),
        pd.MultiIndex.from_product([["u", "v"], range(15)], names=["site", None]),
    ],
)
def test_row_labels_are_kept(index, tmp_path):
    fit = sr.fit("y ~ a", simulate(rows=30).set_axis(index), seed=1)
    fit.save(tmp_path / "fit.nc")
    assert_same_fit(sr.load(tmp_path / "fit.nc"), fit)


@pytest.mark.parametrize("name", ["gaussian", "binomial", "bernoulli"])
def test_files_of_format_1_open_whole(name):
    expected = json.loads((REFERENCE / "format_1.json").read_text())[name]
    fit = sr.load(REFERENCE / f"format_1_{name}.nc")
    assert (fit.formula, fit.seed, fit.event) == (expected["formula"], 1, expected["event"])
    assert fit.draws.mean().to_dict() == pytest.approx(expected["means"])
    assert fit.priors.to_dict() == expected["priors"]
    assert fit.predict(expected["new"])["mean"].tolist() == pytest.approx(expected["predictions"])
    assert fit.log_likelihood().mean() == pytest.approx(expected["log_likelihood"])


DAYS = pd.date_range("2024-03-20", periods=30)


@pytest.mark.grid
@pytest.mark.parametrize(
    "zone",
    [
        "dateutil/Europe/London",
        tz.tzutc(),
        tz.tzoffset("IST", 19800),
        tz.tzoffset(None, -3600),
        datetime.timezone(datetime.timedelta(minutes=-210), "Newfoundland"),
        "UTC",
        "+02:00",
    ],
    ids=str,
)
def test_times_keep_their_zone_from_any_library(zone, tmp_path):
    index = DAYS.tz_localize(zone)
    sr.fit("y ~ a", simulate(rows=30).set_axis(index), seed=1).save(tmp_path / "fit.nc")
    found = sr.load(tmp_path / "fit.nc").data.index
    assert [time.isoformat() for time in found] == [time.isoformat() for time in index]


@pytest.mark.grid
@pytest.mark.parametrize(
    "index",
    [
        DAYS.tz_localize(tz.tzlocal()),
        DAYS.to_period(),
        DAYS - DAYS[0],
        pd.interval_range(0, 30),
        pd.CategoricalIndex(list("abc") * 10),
        pd.Index([True, False] * 15, name=("a", 1)),
        pd.Index([1, None, 2] * 10, dtype="Int64", name=0),
        pd.Index(["a", 2.5, None, (1, 2), np.int8(3), b"x"] * 5, tupleize_cols=False),
        pd.MultiIndex.from_arrays(
            [DAYS.tz_localize(tz.tzutc()), [np.nan, 1] * 15], names=["x", "x"]
        ),
    ],
    ids=lambda index: str(index.dtype),
)
def test_whatever_labels_save_also_load(index, tmp_path):
    fit = sr.fit("y ~ a", simulate(rows=30).set_axis(index), seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = sr.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.data, fit.data)
    assert loaded.data.index.duplicated().tolist() == index.duplicated().tolist()


@pytest.mark.filterwarnings("ignore::stanreg.DataWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"family": "poisson", "exposure": "n", "offset": "o"},
        {"weights": "p", "weights_are": "precisions"},
        {"weights": "p", "weights_are": "survey", "prior": {"g[T.y]": sr.Normal(0, 1)}},
    ],
    ids=str,
)
def test_roles_cautions_and_empty_cells_are_saved(options, tmp_path):
    data = simulate("poisson").assign(g=list("xyz") * 50, h=list("uv") * 75).eval("p = w / 7")
    fit = sr.fit("y ~ a + g * h", data.query("g != 'z' or h != 'v'"), seed=1, **options)
    fit.save(tmp_path / "fit.nc")
    loaded = sr.load(tmp_path / "fit.nc")
    assert_same_fit(loaded, fit)
    pd.testing.assert_frame_equal(loaded.predict(data), fit.predict(data))


def test_missing_transform_state_is_damage_and_is_never_relearned():
    document = write_fit(sr.fit("y ~ scale(a)", simulate(), seed=1)._fitted)
    (block,) = document.description["model"]["predictors"]["mu"]["blocks"]
    block["factors"][0]["transforms"] = []
    with pytest.raises(ValueError, match="."):
        read_fit(document)


def test_only_used_columns_are_saved_and_they_can_be_left_out(tmp_path):
    data = simulate().assign(secret=1234.5678).rename(index="patient {}".format)
    fit = sr.fit("y ~ a", data, seed=1)
    fit.save(with_rows := tmp_path / "rows.nc")
    fit.save(without := tmp_path / "bare.nc", data=False)
    assert list(sr.load(with_rows).data.columns) == ["y", "a"]
    for private in (b"secret", np.float64(1234.5678).tobytes()):
        assert private not in with_rows.read_bytes()
    for private in (b"patient 7", data["y"].iloc[7].tobytes()):
        assert private in with_rows.read_bytes()
        assert private not in without.read_bytes()
    bare = sr.load(without)
    pd.testing.assert_frame_equal(bare.predict(data), fit.predict())
    bare.report(tmp_path / "bare.html")
    with pytest.raises(sr.ModelError, match="saved without its data"):
        bare.loo()


def test_xarray_and_arviz_open_the_file(ridge_fit, tmp_path):
    ridge_fit.save(path := tmp_path / "fit.nc")
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        bmi = tree["posterior"]["coefficient"].sel(term="BMI")
        np.testing.assert_array_equal(bmi.to_numpy().ravel(), ridge_fit.draws["BMI"])
    assert {"coefficient[BMI]", "sigma", "lambda"} < set(az.summary(az.from_netcdf(path)).index)


def test_a_damaged_foreign_or_newer_file_gets_a_clear_error(ridge_fit, tmp_path):
    ridge_fit.save(path := tmp_path / "fit.nc")
    whole = path.read_bytes()
    at = whole.index(ridge_fit.draws["sigma"].iloc[100].tobytes())
    for content in (b"", b"a,b\n1,2\n", whole[:-5000], whole[:at] + b"12345678" + whole[at + 8 :]):
        path.write_bytes(content)
        with pytest.raises(sr.DataError, match="is damaged, or is not a saved fit"):
            sr.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["stanreg_format"] = 99
    with pytest.raises(sr.DataError, match="format version 99.*Upgrade"):
        sr.load(path)
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(sr.DataError, match="not a fit saved by stanreg"):
        sr.load(tmp_path / "other.nc")
    with pytest.raises(sr.DataError, match="No such file"):
        sr.load(tmp_path / "absent.nc")


def test_a_forged_term_runs_no_code(tmp_path):
    fit = sr.fit("y ~ log(n)", simulate(), seed=1)
    forged = f"open({str(tmp_path / 'made')!r}, 'w').write(Q('n'))"
    object.__setattr__(fit._model.population.terms.variables[0], "source", forged)
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(sr.FormulaError):
        sr.load(tmp_path / "fit.nc").predict()
    assert not (tmp_path / "made").exists()


@pytest.mark.slow
def test_a_failed_save_leaves_the_earlier_file(ridge_fit, tmp_path):
    ridge_fit.save(path := tmp_path / "fit.nc")
    before = path.read_bytes()
    code = """if True:
        import resource, sys, stanreg as sr
        fit = sr.load(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        fit.save(sys.argv[1], data=False)
    """
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert "ArgumentError: Cannot write" in run.stderr
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
