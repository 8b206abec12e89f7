import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest

from stanreg._draws.hpd import hpd
from stanreg._errors import ArgumentError, DataError
from stanreg._plots.posterior import plot_posterior

RNG = np.random.default_rng(0)
MIXTURE = np.r_[RNG.normal(4, 0.9, 3000), RNG.normal(-2, 1, 2000)]
AWKWARD = {
    "cauchy": RNG.standard_cauchy(4000),
    "u-shaped": RNG.beta(0.5, 0.5, 4000),
    "ten modes": RNG.normal(RNG.integers(0, 10, 4000), 0.05),
    "tiny": RNG.normal(1e-9, 1e-12, 4000),
    "huge": RNG.normal(0, 1e12, 4000),
    "point mass": RNG.normal(size=4000).clip(0),
    "constant": np.full(10, 2.5),
    "two draws": np.array([0.1, 0.7]),
    "$x^$ " + "long " * 30: RNG.normal(size=(4, 100)),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_the_pieces_and_modes_are_drawn_and_stated():
    ax = plot_posterior({"theta": MIXTURE}, prob=0.9)
    left, right = hpd(MIXTURE, 0.9)
    (bar, dots), labels = ax.get_legend_handles_labels()
    ends = [left.lower, left.upper, right.lower, right.upper]
    assert [end for end in bar.get_xdata() if not np.isnan(end)] == ends
    assert list(dots.get_xdata()) == [left.mode, right.mode]
    assert labels[0] == "90% HPD [{:.2f}, {:.2f}] [{:.2f}, {:.2f}]".format(*ends).replace("-", "−")
    assert ax.get_xlabel() == "theta"


def test_the_reference_and_the_rope_state_their_shares():
    ax = plot_posterior({"x": np.arange(1000) + 0.5}, ref=250, rope=(100, 200))
    assert legend(ax)[2:] == ["25.0% < 250 < 75.0%", "10.0% in ROPE [100, 200]"]


def test_a_share_reads_zero_only_if_it_is_zero():
    ax = plot_posterior({"x": np.arange(10_000) + 0.5}, ref=1, rope=(-2, -1))
    assert legend(ax)[2:] == ["0.1% < 1 < 99.9%", "0% in ROPE [−2, −1]"]


def test_integers_are_bars():
    ax = plot_posterior({"heads": np.repeat([0, 1, 2], [25, 50, 25])}, ref=1)
    assert [bar.get_height() for bar in ax.patches] == [0.25, 0.5, 0.25]
    assert legend(ax) == ["95% HPD [0, 2]", "mode 1", "25.0% < 1 < 25.0% (50.0% equal)"]


def test_the_callers_axes_are_used_and_no_setting_changes():
    _, ax = plt.subplots()
    before = dict(plt.rcParams)
    assert plot_posterior({"x": MIXTURE}, ax=ax) is ax
    assert len(plt.get_fignums()) == 1
    assert dict(plt.rcParams) == before


def test_awkward_draws_fit_their_panels():
    axes = plot_posterior(AWKWARD)
    figure = axes[0].figure
    figure.canvas.draw()
    boxes = [ax.get_tightbbox() for ax in axes]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    for ax, draws in zip(axes, AWKWARD.values(), strict=True):
        pieces = hpd(draws)
        assert ax.get_xlim()[0] < pieces[0].lower <= pieces[-1].upper < ax.get_xlim()[1]
    assert np.ptp(axes[0].get_xlim()) < 100


@pytest.mark.parametrize(
    ("draws", "options", "error", "message"),
    [
        ({}, {}, ArgumentError, "from 1 to 36"),
        ({str(i): MIXTURE for i in range(37)}, {}, ArgumentError, "not 37"),
        ({"a": MIXTURE, "b": MIXTURE}, {"ax": object()}, ArgumentError, "one panel"),
        ({"a": MIXTURE}, {"rope": 0.1}, ArgumentError, "pair"),
        ({"a": MIXTURE}, {"rope": (1, -1)}, ArgumentError, "below"),
        ({"a": MIXTURE}, {"ref": "zero"}, ArgumentError, "ref"),
        ({"a": MIXTURE}, {"prob": 95}, ArgumentError, "prob"),
        ({"a": MIXTURE, "b": [np.nan]}, {}, DataError, "'b' must be finite"),
    ],
)
def test_bad_arguments_are_refused_before_any_drawing(draws, options, error, message):
    with pytest.raises(error, match=message):
        plot_posterior(draws, **options)
    assert not plt.get_fignums()
