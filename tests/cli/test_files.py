"""What the command line makes of a file's codes and columns."""

import io
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import command

from stanreg._cli import inputs
from stanreg._cli.options import Reading

MEANS = [10, 20, 40]


def printed(run):
    assert run.returncode == 0, run.stderr
    return pd.read_csv(io.StringIO(run.stdout), index_col=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "codes",
    [["1.1", "1.10", "1.2"], ["10E1", "1E2", "2E2"], [str(10**19 + i) for i in (1, 2, 3)]],
    ids=["dotted", "exponents", "long"],
)
def test_codes_stay_apart_from_fit_to_predict(codes, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 30)
    data = pd.DataFrame({"item": codes * 10, "y": MEANS * 10 + noise})
    data.to_csv(tmp_path / "data.csv", index=False)
    words = "--prior", "flat", "--seed", 1, "--save", "m.nc", "--format", "csv"
    summary = printed(command("fit", "data.csv", "y ~ C(item)", *words, cwd=tmp_path))
    assert list(summary.index[1:3]) == [f"C(item)[T.{code}]" for code in codes[1:]]
    # Alone in a file, the second code reads as the same number as the first.
    (tmp_path / "new.csv").write_text(f"item\n{codes[1]}\n")
    found = printed(command("predict", "m.nc", "new.csv", "--format", "csv", cwd=tmp_path))
    assert found["mean"].tolist() == pytest.approx([MEANS[1]], abs=0.2)


def test_only_codes_under_c_keep_their_spelling(tmp_path):
    (file := tmp_path / "data.csv").write_text("Item no,dose,x\n1.10,0.50,1.10\n1.2,1.00,1.2\n")
    formula = "x ~ C(`item no`, contr.sum) + C(dose) + log(dose)"
    data = inputs.table(file, Reading(), formula=formula)
    assert data.to_dict("list") == {"Item no": ["1.10", "1.2"], "dose": [0.5, 1], "x": [1.1, 1.2]}


def test_a_header_of_tabs_and_spaces_fits_the_named_columns(tmp_path):
    rows = [f"{1990 + i}\t{500 + 10 * i}\t{70 + 2 * i + i % 2 / 10}" for i in range(20)]
    (file := tmp_path / "data.txt").write_text("\n".join(["year\tpop births", *rows]))
    run = command("fit", file, "births ~ pop", "--prior", "flat", "--seed", 1, "--format", "csv")
    assert printed(run).loc["pop", "mean"] == pytest.approx(0.2, abs=0.002)


@pytest.mark.slow
def test_a_row_that_looks_like_a_total_can_be_kept(tmp_path):
    (path := tmp_path / "sums.csv").write_text("x,y\n1,2\n2,3\n3,5\n4,1\n10,11\n")
    assert "--keep-totals" in command("fit", path, "y ~ x").stderr
    assert "5 rows" in command("fit", path, "y ~ x", "--keep-totals", "--seed", 1).stdout


@pytest.mark.slow
def test_value_labels_name_the_levels_from_fit_to_predict(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 30)
    data = pd.DataFrame({"dose": [1, 2, 3] * 10, "y": MEANS * 10 + noise})
    data.loc[0, "y"] = 999
    labels = {"variable_value_labels": {"dose": {1: "none", 2: "low", 3: "high"}}}
    pyreadstat.write_sav(data, tmp_path / "data.sav", missing_ranges={"y": [999]}, **labels)
    words = "--prior", "flat", "--seed", 1, "--save", "m.nc", "--format", "csv"
    summary = printed(command("fit", "data.sav", "y ~ dose", *words, cwd=tmp_path))
    assert list(summary.index[1:3]) == ["dose[T.low]", "dose[T.high]"]
    assert summary["mean"].tolist()[:3] == pytest.approx([10, 10, 30], abs=0.2)
    pyreadstat.write_dta(data[2:3], tmp_path / "new.dta", **labels)
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.write(tmp_path / "data.sav", "data.sav")
        archive.write(tmp_path / "new.dta", "new.dta")
    words = "--sheet", "new.dta", "--format", "csv"
    found = printed(command("predict", "m.nc", "new.zip", *words, cwd=tmp_path))
    assert found["mean"].tolist() == pytest.approx([MEANS[2]], abs=0.2)
