"""Gaps that are dropped, filled by us, or filled by another tool."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import assert_matches, command, few_draws

import stanreg as sr

SHORT = {"chains": 2, "draws": 300, "seed": 1}
pytestmark = few_draws


def with_gaps(rows=600, product=0, seed=0):
    """x is missing mostly where y is far from its mean."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    x = 0.4 * z + rng.normal(size=rows)
    y = x + z + product * x * z + rng.normal(size=rows)
    is_gap = rng.random(rows) < special.expit(2.5 * np.abs(stats.zscore(y)) - 2.8)
    return pd.DataFrame({"y": y, "x": np.where(is_gap, np.nan, x), "z": z})


@cache
def imputed():
    data = with_gaps(200)
    data["g"] = pd.Series(np.where(data["z"] > 0.3, "p", "q")).mask(data.index % 7 == 0)
    return data, sr.fit("y ~ x + z + g", data, missing="impute", **SHORT)


def test_the_warning_gives_the_share_the_columns_and_the_remedy():
    data = with_gaps(40).fillna(0.5)
    data.loc[:7, "x"], data.loc[6:9, "z"] = np.nan, np.nan
    with pytest.warns(sr.DataWarning, match=r"25% of them \(x 20%, z 10%\).*missing='impute'"):
        sr.fit("y ~ x + z", data, **SHORT)


@pytest.mark.filterwarnings("ignore::stanreg.DataWarning")
@pytest.mark.parametrize(("formula", "name"), [("y ~ x + z", "x"), ("y ~ x * z", "x:z")])
def test_filling_finds_the_truth_that_dropping_misses(formula, name):
    data = with_gaps(2500, product=name == "x:z")
    filled, dropped = (
        sr.fit(formula, data, missing=missing, **SHORT).summary().loc[name]
        for missing in ("impute", "drop")
    )
    assert abs(filled["mean"] - 1) < 3.5 * filled["sd"]
    assert abs(dropped["mean"] - 1) > 5 * dropped["sd"]


def test_tables_keep_what_was_seen_and_the_fit_keeps_them(tmp_path):
    data, fit = imputed()
    assert fit.n_obs == len(data)
    assert fit.data.isna().equals(data.isna()[fit.data.columns])
    assert len({table["x"].sum() for table in fit.imputations}) == len(fit.imputations) >= 20
    for table in fit.imputations:
        assert not table.isna().any(axis=None)
        assert table["x"][data["x"].notna()].equals(data["x"].dropna())
    fit.save(tmp_path / "m.nc")
    opened = sr.load(tmp_path / "m.nc")
    assert str(opened) == str(fit)
    assert opened.imputations[-1].equals(fit.imputations[-1])
    assert opened.effects().draws.equals(fit.effects().draws)


def test_answers_allow_for_the_filling(tmp_path):
    data, fit = imputed()
    np.testing.assert_allclose(fit.means().draws["mean"], fit.predict_draws().mean(axis=1))
    widths = fit.predict().eval("upper - lower")
    assert widths[data["x"].isna()].min() > widths[data.notna().all(axis=1)].max()
    fit.report(tmp_path / "r.html")
    assert "completed tables" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(sr.ModelError, match="needs one table"):
        fit.loo()


def test_a_list_of_tables_gives_the_mixture_of_their_posteriors():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=20)
    tables = [pd.DataFrame({"y": np.r_[seen, rng.normal(k, 1, 5)], "s": 1.0}) for k in range(4)]
    fit, means = (
        sr.fit("y ~ 1", tables, se="s", prior="flat", seed=1),
        [t["y"].mean() for t in tables],
    )
    assert_matches(fit.draws["Intercept"], mean=np.mean(means), sd=np.sqrt(np.var(means) + 1 / 25))
    assert fit.diagnostics.max_r_hat < 1.03


def test_a_predictor_of_the_groups_is_filled_alike_within_each():
    rng, g = np.random.default_rng(0), np.arange(160) // 4
    x = rng.normal(size=40)[g]
    data = pd.DataFrame({"y": x + rng.normal(size=160), "x": np.where(g % 5, x, np.nan), "g": g})
    fit = sr.fit("y ~ x + (1|g)", data, missing="impute", chains=1, draws=100, seed=1)
    assert (fit.imputations[-1].groupby("g", observed=True)["x"].nunique() == 1).all()


@pytest.mark.slow
def test_the_command_line_takes_tables_one_below_the_other(tmp_path):
    data, fit = imputed()
    pd.concat(dict(enumerate([data, *fit.imputations[:5]])), names=["imp"]).reset_index(0).to_csv(
        tmp_path / "t.csv", index=False
    )
    run = command(
        "fit", tmp_path / "t.csv", "y ~ .", "--imputations", "imp", "--seed", 1, "--format", "csv"
    )
    found = pd.read_csv(io.StringIO(run.stdout), index_col=0).loc["x", "mean"]
    assert found == pytest.approx(fit.draws["x"].mean(), abs=2 * fit.draws["x"].std())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (with_gaps(30).assign(x=np.nan), {"missing": "impute"}, "'x' has a gap in every row"),
        (with_gaps(30).assign(x=np.nan), {}, "'x' has a gap in every row"),
        ([with_gaps(30), with_gaps(20)], {}, "the same rows and columns"),
        ([with_gaps(30)] * 2, {"missing": "impute"}, "completed already"),
        (
            with_gaps(30).assign(t=range(30)),
            {"missing": "impute", "residuals": sr.AR1("t")},
            "correlated residuals",
        ),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(sr.StanregError, match=message):
        sr.fit("y ~ x + z", data, **options)
