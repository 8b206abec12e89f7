"""The posterior of each quantity: its density, its HPD set and its modes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stanreg._draws.density import check_draws, density
from stanreg._draws.hpd import Interval, digits, hpd
from stanreg._draws.intervals import equal_tailed
from stanreg._errors import ArgumentError, check_choice, check_number, check_prob
from stanreg._plots.style import BLUE, GREEN, GREY, MOST_PANELS, RED, panel, panels, term_label
from stanreg._types import Array

_MOST_BARS = 60
_MOST_LISTED = 4
_KINDS = {"hpd": "HPD", "eti": "equal-tailed"}


def plot_posterior(
    draws: Mapping[str, Array],
    *,
    prob: float = 0.95,
    ref: float | None = None,
    rope: Sequence[float] | None = None,
    kind: str = "hpd",
    ax: Axes | None = None,
) -> Axes | Array:
    """Draw each quantity's density, with its HPD set and modes.

    Parameters
    ----------
    draws
        Draws by name, a panel for each, at most 36. Integers of a small range are drawn
        as bars. A spike too tall to show beside the rest ends in an arrowhead.
    prob
        The mass of the HPD set.
    ref
        A value to mark, with the shares of draws below and above it.
    rope
        A region of practical equivalence, (lower, upper), to shade, with the share inside it.
    kind
        "hpd", or "eti" to mark the equal-tailed interval instead.
    ax
        Where to draw, if there is one quantity.

    Returns
    -------
    Axes or array of Axes
        The one panel, or a flat array of them.
    """
    prob = check_prob(prob)
    check_choice("kind of interval", kind, _KINDS)
    ref = None if ref is None else check_number("ref", ref)
    region = None if rope is None else _check_rope(rope)
    count = len(draws)
    if not 1 <= count <= MOST_PANELS:
        raise ArgumentError(
            f"A figure holds from 1 to {MOST_PANELS} panels, not {count:,}. "
            "Choose the parameters to plot."
        )
    if ax is not None and count > 1:
        raise ArgumentError(f"ax holds one panel, not {count}. Choose one parameter, or omit ax.")
    checked = {name: check_draws(each, f"The draws of {name!r}") for name, each in draws.items()}

    columns = max(math.ceil(math.sqrt(count)), 2 if count == 4 else 3)
    axes: Any = [panel(ax)] if count == 1 else panels(count, columns, (3.8, 3.0))
    for each, (name, values) in zip(axes, checked.items(), strict=True):
        _draw(each, values, prob, ref, region, kind)
        each.set_xlabel(term_label(str(name), 36))
    return axes[0] if count == 1 else axes


def mark_set(
    ax: Axes, pieces: Sequence[Interval], prob: float, peaks: Sequence[float], kind: str = "hpd"
) -> None:
    """Underline the pieces and dot their modes, at heights `peaks`. The legend gets the numbers."""
    spans = [f"[{_number(piece.lower, piece)}, {_number(piece.upper, piece)}]" for piece in pieces]
    modes = [_number(piece.mode, piece) for piece in pieces[:_MOST_LISTED]]
    if len(pieces) > _MOST_LISTED:
        spans[_MOST_LISTED - 1 :] = [f"and {len(pieces) - _MOST_LISTED + 1} more"]
        modes[-1] = "…"
    joint = " " if len(pieces) <= 2 and len("".join(spans)) <= 30 else "\n"
    ends = [end for piece in pieces for end in (piece.lower, piece.upper, np.nan)]
    ax.plot(ends, np.zeros(len(ends)), "|", color="black", markersize=9, zorder=4)
    ax.plot(
        ends,
        np.zeros(len(ends)),
        color="black",
        linewidth=3,
        solid_capstyle="butt",
        zorder=4,
        label=f"{100 * prob:.6g}% {_KINDS[kind]} {joint.join(spans)}",
    )
    if len(peaks):
        label = f"{'modes' if len(pieces) > 1 else 'mode'} {', '.join(modes)}"
        places = [piece.mode for piece in pieces]
        ax.plot(places, peaks, "o", color=BLUE, markersize=4, clip_on=False, label=label)


def legend_of_numbers(ax: Axes) -> None:
    """Numbers go above the panel, where neither the curve nor close ends can collide with them."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        borderpad=0.1,
        labelspacing=0.25,
        handlelength=1.4,
    )


def _check_rope(rope: Any) -> tuple[float, float]:
    try:
        lower, upper = rope
    except (TypeError, ValueError):
        raise ArgumentError(f"rope must be a pair, (lower, upper), not {rope!r}.") from None
    lower, upper = (check_number("Each end of rope", end) for end in (lower, upper))
    if lower >= upper:
        raise ArgumentError(f"The lower end of rope must be below its upper end, not {rope!r}.")
    return lower, upper


def _draw(
    ax: Axes,
    draws: Array,
    prob: float,
    ref: float | None,
    rope: tuple[float, float] | None,
    kind: str,
) -> None:
    pieces = hpd(draws, prob)
    if kind == "eti":
        lower, upper = equal_tailed(draws.reshape(1, -1), prob)[:, 0].tolist()
        pieces = [Interval(lower, upper, max(pieces, key=lambda piece: piece.mass).mode, prob)]
    cover = pieces[0].lower, pieces[-1].upper
    modes = [piece.mode for piece in pieces]
    whole = bool(np.all(draws == draws.round())) and np.abs(draws).max() < 2**53
    if draws.min() == draws.max() or (whole and cover[1] - cover[0] <= _MOST_BARS):
        x, y = _bars(ax, draws, pieces, whole)
        top = y.max()
    else:
        x, y = density(draws, cover)
        # A spike runs off the top rather than flatten a quarter of the draws to nothing.
        top = min(y.max(), 15 * np.quantile(np.interp(draws, x[y > 0], y[y > 0]), 0.25))
        ax.plot(x, y, color=BLUE, linewidth=1.5)
        for piece in pieces:
            under = np.r_[piece.lower, x[(x > piece.lower) & (x < piece.upper)], piece.upper]
            ax.fill_between(under, np.interp(under, x, y), color=BLUE, alpha=0.2, linewidth=0)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    peaks = np.array([y[x == mode].max(initial=np.interp(mode, x, y)) for mode in modes])
    mark_set(ax, pieces, prob, np.minimum(peaks, top).tolist(), kind)
    if (cut := np.array(modes)[peaks > 1.04 * top]).size:
        ax.plot(cut, np.full(cut.size, 1.01 * top), "^", color=BLUE, markersize=9, clip_on=False)

    if ref is not None:
        label = f"{_share(draws < ref)} < {_minus(f'{ref:.10g}')} < {_share(draws > ref)}"
        label += f" ({_share(draws == ref)} equal)" if np.any(draws == ref) else ""
        ax.axvline(ref, color=RED, linestyle="--", linewidth=1.2, label=label)
    if rope is not None:
        inside = _share((draws >= rope[0]) & (draws <= rope[1]))
        label = _minus(f"{inside} in ROPE [{rope[0]:.10g}, {rope[1]:.10g}]")
        ax.axvspan(*rope, color=GREEN, alpha=0.2, linewidth=0, zorder=0, label=label)
    ax.set_ylim(-0.05 * top, 1.05 * top)
    ax.ticklabel_format(axis="x", scilimits=(-3, 5))
    legend_of_numbers(ax)


def _bars(ax: Axes, draws: Array, pieces: Sequence[Interval], whole: bool) -> tuple[Array, Array]:
    x, counts = np.unique(draws, return_counts=True)
    margin = max(pieces[-1].upper - pieces[0].lower, 10)
    shown = (x >= pieces[0].lower - margin) & (x <= pieces[-1].upper + margin)
    x, y = x[shown], counts[shown] / draws.size
    held = np.any([(x >= piece.lower) & (x <= piece.upper) for piece in pieces], axis=0)
    step = 1.0 if whole else abs(x[0]) / 10
    colours = [(BLUE, 0.45) if inside else (GREY, 0.3) for inside in held]
    ax.bar(x, y, width=0.8 * step, color=colours, linewidth=0)
    if x.size == 1:
        ax.update_datalim([(x[0] - 3 * step, 0), (x[0] + 3 * step, 0)])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
    ax.set_ylabel("share of draws")
    return x, y


def _number(value: float, piece: Interval) -> str:
    """A value to the precision that the piece's width deserves."""
    width = piece.upper - piece.lower
    if width == 0 or (piece.lower.is_integer() and piece.upper.is_integer() and width < 1e6):
        return _minus(f"{value:.10g}")
    if 1e-4 <= width < 1e6:
        return _minus(f"{value:z.{max(2 - math.floor(math.log10(width)), 0)}f}")
    return _minus(f"{value:.{digits(piece.lower, piece.upper, 3)}g}")


def _minus(text: str) -> str:
    return text.replace("-", "−")


def _share(chosen: Array) -> str:
    """A percentage that reads 0% or 100% only if it is exactly that."""
    if chosen.all() or not chosen.any():
        return f"{chosen.mean():.0%}"
    return f"{np.clip(chosen.mean(), 0.001, 0.999):.1%}"
