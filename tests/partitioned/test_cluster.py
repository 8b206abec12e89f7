"""On a real cluster of local processes, from a folder of Parquet files."""

import io
import json
import os
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from on_workers import dying_once
from support import assert_same_posterior, command, simulate

import stanreg as sr
from stanreg._dask.partitions import read_parquet_folder

FORMULA = "y ~ a + b + g"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Each file has only some of the levels."""
    data, folder = simulate("bernoulli", 48_000), tmp_path_factory.mktemp("parquet")
    data["g"] = np.array(list("pqrs"))[np.arange(48_000) // 13_000]
    data.loc[20_000:20_029, "g"] = "rare"
    for number, rows in enumerate(np.split(np.arange(48_000), 6)):
        data.iloc[rows].to_parquet(folder / f"part.{number}.parquet", index=False)
    return data, folder


@pytest.mark.slow
def test_a_fit_survives_a_killed_worker(client, stored, tmp_path):
    (data, folder), marker = stored, tmp_path / "reads"
    table = dd.read_parquet(folder)
    table = table.map_partitions(dying_once, marker, meta=table._meta)
    before = set(client.run(os.getpid).values())
    with client.as_current():
        fit = sr.fit(FORMULA, table, family="bernoulli", seed=1)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
    assert (fit.n_obs, fit.provenance.sampler["strategy"]) == (48_000, "reweighted")
    assert_same_posterior(fit.draws, sr.fit(FORMULA, data, family="bernoulli", seed=2).draws)


@pytest.mark.slow
def test_the_command_line_takes_a_folder_and_a_scheduler(client, stored, tmp_path):
    (data, folder), address = stored, ("--scheduler", client.scheduler.address)
    words = "--seed", 1, "--draws", 250, "--save", tmp_path / "m.nc", "--format", "json"
    client.get_task_stream()
    before = len(client.get_task_stream())
    run = command("fit", folder, "a ~ B + g", *words, *address)
    assert json.loads(run.stdout)["n_obs"] == 48_000, run.stderr
    assert len(client.get_task_stream()) > before
    run = command("predict", tmp_path / "m.nc", folder, "--format", "csv")
    found = pd.read_csv(io.StringIO(run.stdout), index_col="row")
    assert list(found.index) == list(range(1, 48_001))
    np.testing.assert_allclose(found, sr.load(tmp_path / "m.nc").predict(data))


def test_workers_with_other_source_are_refused_whatever_its_version(client, stored, monkeypatch):
    monkeypatch.setattr("stanreg._dask.fingerprint.DIGEST", "another")
    with client.as_current(), pytest.raises(sr.EngineError, match="from the same source"):
        sr.fit(FORMULA, dd.read_parquet(stored[1]))


def test_a_folder_that_is_not_one_table_is_refused_by_file(tmp_path):
    with pytest.raises(sr.DataError, match="holds no Parquet files"):
        read_parquet_folder(tmp_path)
    pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"y": [5.5], "x": [6.5]}).to_parquet(tmp_path / "b.parquet")
    assert read_parquet_folder(tmp_path).compute()["x"].tolist() == [1, 2, 6.5]
    pd.DataFrame({"y": [7]}).to_parquet(tmp_path / "c.parquet")
    with pytest.raises(sr.DataError, match="c.parquet lacks 'x'"):
        read_parquet_folder(tmp_path)
    (tmp_path / "c.parquet").write_text("junk")
    with pytest.raises(sr.DataError, match="Cannot read .*c.parquet"):
        read_parquet_folder(tmp_path)


@pytest.mark.parametrize("codes", [[1, 2, 10], ["b", "c", "a"]])
def test_a_category_stays_one_when_partitions_lack_levels(codes):
    data = simulate(rows=90).assign(k=np.repeat(codes, 30))
    fit = sr.fit("y ~ k", dd.from_pandas(data, npartitions=3).astype({"k": "category"}), seed=1)
    assert fit.parameters == sr.fit("y ~ k", data.astype({"k": "category"}), seed=1).parameters
    assert len(fit.parameters) == 4


@pytest.mark.parametrize("files", [1, 2])
def test_a_folder_has_the_levels_that_one_file_has(files, tmp_path):
    data = pl.DataFrame({"y": ["yes"] * 3 + ["No"] * 3, "k": list("qqprrr"), "e": list("hlhlhl")})
    data = data.cast({"y": pl.Categorical, "k": pl.Categorical, "e": pl.Enum(["l", "m", "h"])})
    data.write_parquet(tmp_path / "whole.parquet")
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate(data.iter_slices(6 // files)):
        part.write_parquet(folder / f"{number}.parquet")
    found = read_parquet_folder(folder).compute().reset_index(drop=True)
    expected = sr.read_table(tmp_path / "whole.parquet")
    for name in data.columns:
        assert list(found[name].cat.categories) == list(expected[name].cat.categories)
        assert list(found[name]) == list(expected[name])
    assert list(found["y"].cat.categories) == ["No", "yes"]


def test_hidden_copies_are_no_rows_and_a_null_key_is_a_gap(tmp_path):
    data = pd.DataFrame({"x": [1.0, 2, 3, 4], "site": ["b", "a", None, "a"]})
    data.to_parquet(tmp_path, partition_cols=["site"])
    for hidden in ("_temporary/0", ".ipynb_checkpoints"):
        (tmp_path / hidden).mkdir(parents=True)
        data[["x"]].to_parquet(tmp_path / hidden / "copy.parquet")
    found = read_parquet_folder(tmp_path).compute().sort_values("x")
    assert found["x"].tolist() == [1, 2, 3, 4]
    assert found["site"].cat.codes.tolist() == [1, 0, -1, 0]


def test_a_pickled_fit_holds_none_of_the_table():
    data = simulate(rows=5000).assign(secret="hush")
    pickled = pickle.dumps(fit := sr.fit("y ~ a", dd.from_pandas(data, npartitions=2), seed=1))
    assert b"hush" not in pickled
    assert data["a"].to_numpy()[100:104].tobytes() not in pickled
    pd.testing.assert_frame_equal(pickle.loads(pickled).predict(data[:3]), fit.predict(data[:3]))
