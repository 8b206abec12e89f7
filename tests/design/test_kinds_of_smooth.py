"""A kind of smooth needs nothing but its own class."""

from dataclasses import dataclass

import numpy as np
import pytest
from support import simulate

import stanreg as sr
from stanreg._design.penalised.basis import PenalisedBasis, kinds


@dataclass(frozen=True)
class Wave(PenalisedBasis):
    period: float
    function, settings, naming = "wave", ("period",), ("period",)

    @classmethod
    def learn(cls, request):
        return cls(request.settings["period"])

    def wiggles(self, x):
        return np.hstack([f(2 * np.pi * x / self.period) for f in (np.sin, np.cos)])


def test_two_of_one_variable_fit_and_are_saved_under_their_settings(monkeypatch, tmp_path):
    monkeypatch.setitem(kinds(), "wave", Wave)
    day = np.arange(168)
    truth = 4 * np.sin(2 * np.pi * day / 7) + 3 * np.cos(2 * np.pi * day / 12)
    data = simulate(rows=168).assign(day=day, y=truth + np.random.default_rng(0).normal(size=168))
    fit = sr.fit("y ~ wave(day, period=7) + wave(day, period=12)", data, seed=1)
    assert "sd(wave(day, period=12))" in fit.parameters
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(sr.load(tmp_path / "fit.nc").predict()["mean"], truth, atol=0.7)
    monkeypatch.undo()
    with pytest.raises(sr.DataError, match="lacks that kind of smooth"):
        sr.load(tmp_path / "fit.nc")
