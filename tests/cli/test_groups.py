import io

import numpy as np
import pandas as pd
import pytest
from grouped import EIGHT_SCHOOLS
from support import command

import stanreg as sr
from stanreg._cli import inputs
from stanreg._cli.options import Reading

CODES = ["1.1", "1.10", "1.2", "1.20", "2.1", "2.2", "2.3", "2.4"]


def table(run):
    assert run.returncode in (0, 3), run.stderr  # the draws are few
    return pd.read_csv(io.StringIO(run.stdout), index_col=0)


@pytest.mark.slow
def test_a_meta_analysis_from_fit_to_effects_and_predictions(tmp_path):
    EIGHT_SCHOOLS.assign(school=CODES).to_csv(file := tmp_path / "schools.csv", index=False)
    saved, prior = tmp_path / "fit.nc", "sd(Intercept|school)=t(3, 0, 5)"
    words = "--se", "error", "--prior-for", prior, "--chains", 2, "--draws", 200, "--save", saved
    table(command("fit", file, "effect ~ (1|school)", *words, "--seed", 1, "--format", "csv"))
    fit = sr.load(saved)
    assert fit.priors.to_dict().popitem() == ("sd(Intercept|school)", "Half-Student-t(3, 0, 5)")
    effects = table(command("summary", saved, "--group", "school", "--format", "csv"))
    assert list(effects.index) == [f"Intercept[{code}]" for code in CODES]
    np.testing.assert_allclose(effects, fit.group_effects().summary())
    for groups in ("own", "new"):
        found = table(command("predict", saved, file, "--groups", groups, "--format", "csv"))
        np.testing.assert_allclose(found, fit.predict(groups=groups))


@pytest.mark.parametrize(
    ("term", "ids"),
    [
        ("(1|a)", ["a"]),
        ("(1 + b || a )", ["a"]),
        ("(1|a/`c d`)", ["a", "c d"]),
        ("(1|C(b):a)", ["a", "b"]),
        ("I(a > 1 | b > 1)", []),
    ],
)
def test_ids_after_a_bar_are_read_as_written(term, ids, tmp_path):
    codes = ["1.9", "1.10", "1.11"]  # as numbers, these would be sorted and spelt otherwise
    pd.DataFrame(dict.fromkeys(["a", "b", "c d"], codes)).to_csv(tmp_path / "t.csv", index=False)
    data = inputs.table(tmp_path / "t.csv", Reading(), formula=term)
    assert [name for name in data if data[name].tolist() == codes] == ids
