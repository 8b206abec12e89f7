import html
import re
from html.parser import HTMLParser

import pandas as pd
import pytest
from support import FAMILIES, FEW_DRAWS, PAIRS, PRIORS, few_draws, simulate

import stanreg as sr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.grid
@few_draws
@pytest.mark.parametrize(("family", "prior"), PAIRS)
def test_the_report_is_whole_and_its_code_repeats_the_fit(family, prior, tmp_path, monkeypatch):
    data = simulate(family)
    options = {"family": FAMILIES[family], "prior": PRIORS[prior], "offset": "o", "seed": 3}
    fit = sr.fit("y ~ a + b", data, **options, **FEW_DRAWS)
    fit.report(path := tmp_path / "report.html")
    page = Page(path)
    for heading in ("Estimates", "Regression lines", "Collinearity", "Effects", "Checks"):
        assert heading in page.text
    assert len(page.sources) == 6 + (family != "bernoulli")
    assert all(source.startswith("data:image/png;base64,") for source in page.sources)
    monkeypatch.setattr(sr, "read_table", lambda name: data, raising=False)
    code, names = re.findall(r"(?s)<pre>(.*?)</pre>", path.read_text(encoding="utf-8"))[-1], {}
    exec(html.unescape(code), names)
    pd.testing.assert_frame_equal(names["fit"].draws, fit.draws)


def test_the_report_leads_with_the_effects_in_the_outcomes_units_and_the_checks(tmp_path):
    fit = sr.fit("log(y) ~ a", simulate("lognormal").eval("y = y * exp(0.3 * a**2)"), seed=1)
    fit.report(path := tmp_path / "report.html")
    text = Page(path).text
    effect = re.search(r"Differences in the mean of y\..*?P\(>0\)\s*a(\d+\.\d\d)", text, re.S)
    assert float(effect[1]) == pytest.approx(
        fit.effects(scale="natural").draws["a"].mean(), abs=0.01
    )
    assert effect.end() < text.index(fit.check()["finding"]["trend"]) < text.index("Estimates")
    assert "The model fails" in text


def test_names_and_labels_stay_text(tmp_path):
    outcome, name, level = "$y_{$", "<script>$\\frac{$</script>", '"><iframe src=x>$^$'
    data = simulate("bernoulli").rename(columns={"a": name}).assign(g=["!", level] * 75)
    data[outcome] = data["y"].map({0: "$\\a$", 1: "<b>"})
    prior = {name: sr.Normal(0, 1)}
    fit = sr.fit(f"`{outcome}` ~ `{name}` + g", data, family="bernoulli", prior=prior, seed=1)
    fit.report(tmp_path / "report.html")
    (tmp_path / "notebook.html").write_text(fit._repr_html_(), encoding="utf-8")
    for page in map(Page, tmp_path.iterdir()):
        assert not page.tags & {"script", "iframe", "b"}
        assert name in page.text
        assert level in page.text


def test_a_model_without_predictors_has_a_report(tmp_path):
    sr.fit("y ~ 1", simulate(), seed=1).report(path := tmp_path / "report.html")
    assert "The model has no predictors." in Page(path).text


def test_the_share_of_variance_is_that_of_the_predictions(tmp_path):
    data = simulate()
    fit = sr.fit("y ~ a + b", data, seed=1)
    fit.report(path := tmp_path / "report.html")
    share = 1 - ((data["y"] - fit.predict()["mean"]) ** 2).mean() / data["y"].var(ddof=0)
    assert f"account for {100 * share:.0f}% of the outcome's variance" in Page(path).text


def test_predictions_that_explode_explain_nothing(tmp_path):
    data = simulate("negative_binomial", rows=300).eval("a = exp(1.5 * a)")
    fit = sr.fit(
        "y ~ a", data.eval("y = y * (1 + 4 * (a > 8))"), family="negative_binomial", seed=1
    )
    assert ((fit.data["y"] - fit.predict()["mean"]) ** 2).mean() > 5 * fit.data["y"].var()
    fit.report(path := tmp_path / "report.html")
    assert "a larger squared error than the outcome's own mean" in Page(path).text
    assert "% of the outcome's variance" not in Page(path).text
