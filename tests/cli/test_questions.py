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
def test_a_failed_check_has_a_status_of_its_own(tmp_path):
    fit = sr.fit("y ~ a + b", simulate("negative_binomial", 300), family="poisson", seed=1)
    fit.save(tmp_path / "m.nc")
    run = command("check", tmp_path / "m.nc", "--format", "json")
    assert run.returncode == 4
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


@pytest.mark.slow
def test_a_table_a_range_and_a_quantity(saved, tmp_path):
    fit, path = saved
    census = fit.data.assign(people=range(150)).drop(columns=["y", "a"])
    census.rename(columns=str.upper).to_csv(file := tmp_path / "census.csv", sep=";", index=False)
    words = "--over", file, "--weights", "people", "--quantity", "median", "--scale", "natural"
    found = table("means", path, "a", "--at", "a=-1:1:0.5", *words)
    options = {"weights": "people", "quantity": "median", "scale": "natural"}
    expected = fit.means("a", {"a": [-1, -0.5, 0, 0.5, 1]}, census, **options).summary()
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    np.testing.assert_allclose(
        table("effects", path, "G:treated"), fit.effects("g:treated").summary(), rtol=1e-3
    )


@pytest.mark.slow
def test_derive_select_sensitivity_and_update(saved, tmp_path):
    fit, path = saved
    found = table("derive", path, "factor = exp(a)", "a >= 0.3")["mean"]
    assert found["factor"] == pytest.approx(np.exp(fit.draws["a"]).mean())
    assert found["a >= 0.3"] == pytest.approx(fit.probability("a >= 0.3"))
    assert table("select", path).query("selected")["term"][1:].tolist() == fit.select().terms
    np.testing.assert_allclose(
        table("sensitivity", path)["prior"], fit.prior_sensitivity()["prior"]
    )
    fit.data.to_csv(file := tmp_path / "more.csv", index=False)
    np.testing.assert_allclose(
        table("update", path, file)["mean"], fit.update(fit.data).summary()["mean"], atol=0.02
    )


@pytest.mark.grid
@pytest.mark.parametrize(
    ("words", "suffix", "start"),
    [
        ("lines a --by g --band observation --panels treated", "pdf", b"%PDF"),
        ("effects treated --by a --compare ratio --scale natural", "png", b"\x89PNG"),
        ("means g treated", "svg", b"<?xml"),
        ("posterior a --ref 0", "png", b"\x89PNG"),
        ("ppc --stat sd --by g", "png", b"\x89PNG"),
        ("selection", "png", b"\x89PNG"),
    ],
)
def test_figures(saved, tmp_path, words, suffix, start):
    run = command("plot", saved[1], *words.split(), "--out", file := tmp_path / f"f.{suffix}")
    assert run.returncode == 0, run.stderr
    assert file.read_bytes().startswith(start)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [("lines", "one name"), ("trace --band mean", "--band"), ("means a --at a=3:1", "FROM:TO")],
)
def test_a_figure_that_cannot_be_drawn(saved, tmp_path, words, message):
    run = command("plot", saved[1], *words.split(), "--out", tmp_path / "f.png")
    assert run.returncode == 2
    assert message in run.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_dependent_rows_from_files(tmp_path):
    data = simulate().assign(area=[f"{k % 10:02}" for k in range(150)], t=np.arange(150) // 10)
    pairs = pd.DataFrame({"from": data.area[:9], "to": data.area[1:10].to_numpy()})
    data.to_csv(rows := tmp_path / "rows.csv", index=False)
    pairs.to_csv(file := tmp_path / "pairs.csv", index=False)
    for formula, words, options in [
        (
            "y ~ a + (1|area)",
            ["--structure", f"area=neighbours({file})"],
            {"structure": {"area": sr.Neighbours(pairs)}},
        ),
        ("y ~ a", ["--residuals", "AR1(t, within=area)"], {"residuals": sr.AR1("t", "area")}),
        ("y ~ a", ["--cluster", "area"], {"cluster": "area"}),
    ]:
        found, expected = (
            table("fit", rows, formula, *words, "--seed", 1),
            sr.fit(formula, data, seed=1, **options).summary(),
        )
        assert list(found.index) == list(expected.index)
        assert (abs(found["mean"] - expected["mean"]) < 7 * expected["mcse"]).all()
