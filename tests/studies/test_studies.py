import json

import pandas as pd
import pytest
from support import REFERENCE, assert_matches_table, command, exact_diabetes

import stanreg as sr

FIGURES = {"simple_intervals", "regression_lines", "vif", "comparison"}


def test_the_diabetes_study_matches_the_exact_answers(tmp_path):
    study = sr.studies.diabetes(tmp_path)
    for name, model in {"simple": "simple", "weak": "weak", "ridge": "ridge_tau_1_over_2p"}.items():
        assert study.fits[name].provenance.program == "literal"
        assert study.fits[name].diagnostics.ok
        assert_matches_table(study.fits[name].draws, exact_diabetes(model))
    table = pd.read_csv(tmp_path / "coefficients.csv")
    assert list(table.columns) == ["model", "term", "estimate", "lower", "upper"]
    estimates = table.set_index(["model", "term"])["estimate"]
    assert list(table["model"].unique()) == ["weak", "ridge", "glmnet"]
    assert estimates["ridge"].to_dict() == pytest.approx(study.fits["ridge"].draws.mean().to_dict())
    glmnet = json.loads((REFERENCE / "diabetes_glmnet.json").read_text())
    assert list(estimates["glmnet"][glmnet["terms"]]) == pytest.approx(glmnet["coef_min"], abs=1e-4)
    assert {path.stem for path in tmp_path.glob("*.png")} == FIGURES
    assert "last value of its default path" in " ".join(study.account.split())
    assert (tmp_path / "account.md").read_text() == study.account


@pytest.mark.slow
def test_the_tutorial_draws_every_figure(tmp_path):
    run = command("tutorial", "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    chapter = {
        "binomial_grid",
        "beta_grid",
        "updating",
        "coin_diagram",
        "hpd_skewed",
        "hpd_mixture",
    }
    article = {"bayes_rule", "normal_draws", "normal_estimate", "ridge_diagram"} | FIGURES
    assert {path.stem for path in tmp_path.glob("*.png")} > chapter | article
