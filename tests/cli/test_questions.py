"""The commands that question a saved fit, and the options that state a model, match the API."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from support import command, simulate

import stanreg as sr


def table(*words):
    run = command(*words, "--format", "csv")
    assert run.returncode == 0, run.stderr
    return pd.read_csv(io.StringIO(run.stdout), index_col=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    data = simulate("lognormal").assign(g=["p", "q", "=r"] * 50, treated=[True, False] * 75)
    fit, path = (
        sr.fit("log(y) ~ a + g * treated", data, seed=1),
        tmp_path_factory.mktemp("q") / "m.nc",
    )
    fit.save(path)
    return fit, path


@pytest.mark.slow
def test_effects(saved):
    fit, path = saved
    found = table(
        "effects",
        path,
        "A",
        "--values",
        -1,
        2,
        "--by",
        "g",
        "--at",
        "treated=true",
        "--scale",
        "natural",
    )
    expected = fit.effects("a", (-1.0, 2.0), "g", {"treated": True}, scale="natural").summary()
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    assert list(found.index) == list(expected.index)
    assert command("effects", path).stdout == f"{fit.effects()}\n"


def test_means(saved):
    fit, path = saved
    found = table(
        "means", path, "g", "--by", "a", "--at", "a=0", "--at", "a=1.5", "--over", "levels"
    )
    np.testing.assert_allclose(
        found, fit.means(["g", "a"], {"a": [0, 1.5]}, "levels").summary(), rtol=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "message"), [("a", "as in age=50"), ("a=high", "holds numbers")]
)
def test_an_unreadable_setting_is_a_mistake(saved, setting, message):
    run = command("means", saved[1], "--at", setting)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr


@pytest.mark.slow
def test_a_failed_check_is_a_finding_and_no_error(tmp_path):
    fit = sr.fit("y ~ a + b", simulate("negative_binomial", 300), family="poisson", seed=1)
    fit.save(tmp_path / "m.nc")
    run = command("check", tmp_path / "m.nc", "--format", "json")
    assert run.returncode == 0
    assert json.loads(run.stdout) == fit.check().reset_index().to_dict("records")
    assert not fit.check()["ok"]["spread"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "formula", "words", "options"),
    [
        (
            "ordinal",
            "y ~ a + b",
            ["--link", "Probit", "--prior", "r2d2(mean=0.3)"],
            {"link": "probit", "prior": sr.R2D2(mean=0.3)},
        ),
        (
            "weibull",
            "Y ~ a + b; shape ~ c",
            ["--right-censored", "Y > 4", "--prior-for", "a=normal(0, 1, lower=0)"],
            {"right_censored": "Y > 4", "prior": {"a": sr.Normal(0, 1, lower=0)}},
        ),
        (
            "hurdle_gamma",
            "y ~ a + b + c",
            [
                "--prior",
                "ridge",
                "--prior-for",
                "zero=beta(2, 5)",
                "--prior-for",
                "shape=gamma(2, 1)",
            ],
            {"prior": {"zero": sr.Beta(2, 5), "shape": sr.Gamma(2, 1), ".": "ridge"}},
        ),
    ],
)
def test_options_state_the_model_that_the_api_states(tmp_path, family, formula, words, options):
    data = simulate(family).round(3)
    data.to_csv(tmp_path / "data.csv", index=False)
    found = table(
        "fit",
        tmp_path / "data.csv",
        formula,
        "--family",
        family,
        "--chains",
        2,
        "--seed",
        1,
        *words,
    )
    expected = sr.fit(
        formula, data.rename(columns={"y": formula[0]}), family=family, chains=2, seed=1, **options
    )
    np.testing.assert_allclose(found, expected.summary(), rtol=1e-6)


@pytest.mark.slow
def test_compare_can_refit_by_folds(saved):
    fit, path = saved
    assert table("compare", path, "--kfold", 2)["elpd"].item() == pytest.approx(fit.kfold(2).elpd)
