import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from support import ROOT, command, simulate

import stanreg as sr

DIABETES = ROOT / "data" / "diabetes.csv"


def table(run):
    assert run.returncode == 0, run.stderr
    return pd.read_csv(io.StringIO(run.stdout), index_col=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    words = "--prior", "ridge", "--seed", 1, "--save", "m.nc", "--report", "m.html"
    return folder, command("fit", DIABETES, "Y ~ . - SEX", *words, cwd=folder)


def test_fit_prints_what_python_prints(saved, ridge_fit):
    folder, run = saved
    assert (run.returncode, run.stderr, run.stdout) == (0, "", f"{ridge_fit}\n")
    assert sorted(path.name for path in folder.iterdir()) == ["m.html", "m.nc"]


def test_a_new_process_without_cmdstan_predicts_as_the_fit_in_memory(saved, ridge_fit, tmp_path):
    bare = {"STANREG_CACHE": str(tmp_path), "STANREG_NO_DOWNLOAD": "1", "HOME": str(tmp_path)}
    run = command("predict", saved[0] / "m.nc", DIABETES, "--format", "csv", env=bare)
    np.testing.assert_allclose(table(run), ridge_fit.predict(), rtol=1e-12)


def test_summary_as_json(saved, ridge_fit):
    found = json.loads(command("summary", saved[0] / "m.nc", "--format", "json").stdout)
    assert (found["n_obs"], found["diagnostics"]["ok"]) == (442, True)
    summary = pd.DataFrame(found["summary"]).set_index("parameter")
    pd.testing.assert_frame_equal(summary, ridge_fit.summary())


def test_compare(saved, weak_fit, ridge_fit, tmp_path):
    weak_fit.save(tmp_path / "weak.nc")
    run = command("compare", saved[0] / "m.nc", tmp_path / "weak.nc", "--format", "csv")
    np.testing.assert_allclose(table(run), sr.compare({"a": ridge_fit, "b": weak_fit}))


def test_options_reach_the_model(tmp_path):
    data = simulate("binomial")
    data.to_csv(file := tmp_path / "data.csv", sep=";", decimal=",", index=False)
    words = "--family Binomial --trials n --weights w --offset o --seed 2 --format csv --prob 0.5"
    run = command("fit", file, "y ~ a", *words.split(), "--prior-for", "a = normal(1, 0.1)")
    options = {"family": sr.Binomial("n"), "prior": {"a": sr.Normal(1, 0.1)}, "seed": 2}
    expected = sr.fit("y ~ a", data, weights="w", offset="o", **options).summary(0.5)
    np.testing.assert_allclose(table(run), expected)


@pytest.mark.slow
def test_headers_in_another_case_and_any_locale_give_the_same_output(tmp_path):
    data, runs = simulate().rename(columns={"a": "größe"}), []
    for number, headers in enumerate([data.columns, data.columns.str.upper()]):
        data.set_axis(headers, axis=1).to_csv(file := tmp_path / "data.csv", index=False)
        words = "y ~ größe + log(n)", "--weights", "w", "--seed", 1, "--format", "csv"
        env = os.environ | {"PYTHONIOENCODING": ["utf-8", "ascii"][number]}
        runs.append(command("fit", file, *words, env=env))
    assert "größe" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout
    assert "'w' is taken to be the column 'W'" in runs[1].stderr


def test_csv_output_holds_no_spreadsheet_formula(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-x"]
    data = simulate()[["y", "a", "b", "c"]].set_axis(["y", *names], axis=1)
    data.to_csv(file := tmp_path / "data.csv", index=False)
    found = table(command("fit", file, "y ~ .", "--format", "csv", "--seed", 1))
    assert list(found.index[1:4]) == [f"'{name}" for name in names]
    assert found["mean"].dtype == float


@pytest.mark.grid
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "absent.csv", "Y ~ BMI"], "absent.csv"),
        (["fit", DIABETES, "Y ~ BIM"], "Did you mean 'BMI'"),
        (["fit", DIABETES, "Y ~ BMI", "--family", "poison"], "Did you mean 'poisson'"),
        (["fit", DIABETES, "Y ~ BMI", "--prior-for", "BMI=3"], "Cannot read the prior"),
        (["fit", DIABETES, "Y ~ BMI", "--save", "no/such/m.nc"], "Cannot write"),
        (["fit", DIABETES, "Y ~ BMI", "--save", "m", "--report", "m"], "would be overwritten"),
        (["predict", DIABETES, DIABETES], "not a saved fit"),
        (["fit", DIABETES], "Missing argument"),
    ],
)
def test_a_mistake_exits_with_2_and_no_traceback(words, message, tmp_path):
    run = command(*words, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_the_input_is_never_overwritten(tmp_path):
    (file := tmp_path / "data.csv").write_bytes(DIABETES.read_bytes())
    assert command("fit", "data.csv", "Y ~ BMI", "--save", file, cwd=tmp_path).returncode == 2
    assert file.read_bytes() == DIABETES.read_bytes()


def test_unreliable_sampling_exits_with_3():
    run = command("fit", DIABETES, "Y ~ BMI", "--draws", 40, "--seed", 1, "--format", "json")
    assert (run.returncode, json.loads(run.stdout)["diagnostics"]["ok"]) == (3, False)
    assert run.stderr.startswith("warning: Sampling was unreliable")


@pytest.mark.parametrize("words", [[], ["fit"], ["predict"], ["summary"], ["compare"]])
def test_help_shows_an_example(words):
    run = command(*words, "--help")
    assert run.returncode == 0
    assert "Example" in run.stdout


@pytest.mark.slow
def test_doctor_passes_here_and_says_how_to_mend_a_bare_machine(tmp_path):
    run = command("doctor")
    assert run.returncode == 0
    assert "matches least squares" in run.stdout
    bare = {"STANREG_CACHE": str(tmp_path), "STANREG_NO_DOWNLOAD": "1", "HOME": str(tmp_path)}
    run = command("doctor", env=os.environ | bare | {"CMDSTAN": "/nowhere"})
    assert run.returncode == 1
    assert "/nowhere is ignored" in run.stdout
    assert "STANREG_NO_DOWNLOAD forbids" in run.stdout


def test_the_fits_levels_govern_how_new_rows_are_read(tmp_path):
    data = simulate("bernoulli").assign(region=["EU", "NA", "AS"] * 50, item=["1.1", "1.10"] * 75)
    fit = sr.fit("y ~ a + region + C(item)", data, family="bernoulli", seed=1)
    fit.save(tmp_path / "m.nc")
    (tmp_path / "new.csv").write_text("a,Region,item\n0.5,NA,1.10\n,NA,1.10\n")
    run = command("predict", "m.nc", "new.csv", "--format", "csv", cwd=tmp_path)
    expected = fit.predict({"a": [0.5, None], "region": "NA", "item": "1.10"})
    np.testing.assert_allclose(table(run), expected)
    assert "1 of 2 rows have a gap, and no prediction: 2." in run.stderr
    assert "The event is y = 1." in run.stderr
