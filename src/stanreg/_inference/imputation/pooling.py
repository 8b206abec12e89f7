"""One fit from those of several completed tables, which share a design and priors."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.table.frames import as_frame
from stanreg._draws.diagnostics import Diagnostics
from stanreg._engine.progress import progress_bar
from stanreg._errors import ArgumentError, DataError, StanregWarning, listing
from stanreg._inference.imputation.filling import Filler
from stanreg._inference.sampling import SamplingRequest, sample_posterior
from stanreg._model.draws import Draws, count, evenly_spaced, select
from stanreg._model.model import Model
from stanreg._model.problem import Problem
from stanreg._model.updating import typed_rows
from stanreg._post.fitted import IMPUTATION, Fitted
from stanreg._types import Array, Rng

LEAST_TABLES, MOST_TABLES, MOST_GIVEN = 20, 100, 1000
_STEADY = 0.125  # the Monte Carlo error that the tables may leave in a mean, in posterior SDs
_SWEEPS, _MOST_BURN_IN, _BURN_IN_DRAWS = 2, 30, 40


@dataclass(frozen=True, eq=False)
class _Part:
    """What is kept of one table's fit."""

    draws: Draws
    sampler: dict[str, Array]
    r_hat: Array
    diagnostics: Diagnostics
    moments: Array  # each parameter's median, and about its SD
    cells: pd.DataFrame

    @classmethod
    def of(cls, fitted: Fitted, most: int, gaps: Mapping[str, Array]) -> "_Part":
        kept, rows = (
            evenly_spaced(count(fitted.draws), most),
            np.flatnonzero(np.any([np.zeros(fitted.n_rows, bool), *gaps.values()], axis=0)),
        )
        frame = fitted.data.reset_index(drop=True)
        cells = pd.DataFrame(
            {name: frame[name].where(is_gap) for name, is_gap in gaps.items()}, frame.index
        ).iloc[rows]
        low, median, high = np.quantile(fitted.values, [0.16, 0.5, 0.84], axis=(0, 1))
        sampler = {name: values.ravel()[kept] for name, values in fitted.sampler.items()}
        return cls(
            select(fitted.draws, kept),
            sampler,
            fitted.convergence[:, 0],
            fitted.diagnostics,
            np.array([median, (high - low) / 2]),
            cells,
        )


def are_tables(data: Any) -> bool:
    """A list of dicts of single values is one table, of records."""

    def is_table(each: Any) -> bool:
        return hasattr(each, "columns") or (
            isinstance(each, Mapping) and any(map(np.ndim, each.values()))
        )

    return isinstance(data, list | tuple) and bool(data) and all(map(is_table, data))


def mixed_table(tables: Sequence[Any]) -> pd.DataFrame:
    """With its rows from each in turn. The design is learned from this."""
    frames = list(map(as_frame, tables))
    for number, frame in enumerate(frames[1:], 2):
        if len(frame) != len(frames[0]) or set(frame.columns) != set(frames[0].columns):
            raise DataError(
                "Completed tables must have the same rows and columns. The first has "
                f"{len(frames[0]):,} by {frames[0].shape[1]}, and number {number} has "
                f"{len(frame):,} by {frame.shape[1]}, or other names."
            )
    parts = [
        frame.reset_index(drop=True)[number :: len(frames)] for number, frame in enumerate(frames)
    ]
    return pd.concat(parts).sort_index().set_axis(frames[0].index)


def fit_given(problem: Problem, tables: Sequence[Any], request: SamplingRequest) -> Fitted:
    design, most = problem.model.design, min(MOST_GIVEN, request.chains * request.draws)
    if design.outcomes or len(tables) > most:
        raise ArgumentError(
            f"A list of completed tables takes one outcome, and up to {most:,} tables."
        )
    with warnings.catch_warnings(
        category=StanregWarning, action="ignore"
    ):  # the design has given them
        frames = [
            typed_rows(design, problem.frame, as_frame(each).reset_index(drop=True))[
                problem.frame.columns
            ]
            for each in tables
        ]
    if len(frames[0]) != len(problem.frame) or not all(
        each.index.equals(frames[0].index) for each in frames
    ):
        raise DataError(
            "The completed tables still have gaps, and in different rows. Fill them all, or none."
        )
    gaps = {
        name: np.any(
            [np.asarray(each[name]) != np.asarray(frames[0][name]) for each in frames], axis=0
        )
        for name in problem.frame
    }
    gaps = {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}
    if groups := [name for name in gaps if name in design.grouping_columns]:
        raise DataError(
            f"The tables differ in the groups {listing(groups)}. Their rows must be the same "
            "ones, in the same order."
        )
    remaining = (each.set_axis(problem.frame.index) for each in frames)
    return _pooled(
        problem.model, lambda _: next(remaining), gaps, request, len(frames), is_ours=False
    )


def fit_imputing(
    problem: Problem, gaps: Mapping[str, Array], request: SamplingRequest, rng: Rng
) -> Fitted:
    """Each fit gives a draw of the parameters, from which the next table is filled: a Gibbs sampler
    (Tanner and Wong 1987)."""
    filler = Filler(problem.model, problem.frame, gaps, rng)

    def following(fitted: Fitted | None) -> pd.DataFrame:
        for _ in range(_SWEEPS if fitted else 0):
            assert fitted is not None
            filler.sweep(fitted.model, select(fitted.draws, [-1]))
        return filler.frame.copy()

    # The start is off by up to a few times the root of the rows, and each round leaves a share of
    # that.
    share = min(
        np.any(list(gaps.values()), axis=0).mean(),
        1.5 * max(each.mean() for each in gaps.values()),
        0.9,
    )
    rounds = int(
        np.clip(np.ceil(np.log(0.1 / np.sqrt(problem.n_rows)) / np.log(share)), 3, _MOST_BURN_IN)
    )
    short, fitted = (
        replace(request, chains=1, draws=_BURN_IN_DRAWS, progress=False, retries=False),
        None,
    )
    with warnings.catch_warnings(category=StanregWarning, action="ignore"):
        for step in range(rounds):
            own = replace(short, seed=int(rng.integers(2**32)), refines_smooths=step == rounds // 2)
            fitted = sample_posterior(
                Problem.of(fitted.model if fitted else problem.model, following(fitted)), own
            )
    assert fitted is not None
    last = fitted
    return _pooled(
        last.model,
        lambda previous: following(previous or last),
        gaps,
        request,
        LEAST_TABLES,
        is_ours=True,
    )


def _pooled(
    model: Model,
    following: Callable[[Fitted | None], pd.DataFrame],
    gaps: Mapping[str, Array],
    request: SamplingRequest,
    least: int,
    is_ours: bool,
) -> Fitted:
    """Each table gets half the chains. Their draws are thinned, and shuffled into whole chains."""
    size, rng = request.chains * request.draws, np.random.default_rng([request.seed, 4])
    parts: list[_Part] = []
    with progress_bar(
        "Fitting tables", MOST_TABLES if is_ours else least, lambda: len(parts), request.progress
    ) as tick:
        for fitted in _fits(
            model, following, replace(request, chains=-(-request.chains // 2), progress=False), rng
        ):
            if not parts:
                first = fitted
            parts.append(_Part.of(fitted, -(-size // least), gaps))
            tick()
            if len(parts) >= min(_tables_needed(parts) if is_ours else least, size):
                break
    sizes = list(map(len, np.array_split(range(size), len(parts))))
    kept, order = (
        [evenly_spaced(count(part.draws), own) for part, own in zip(parts, sizes, strict=True)],
        rng.permutation(size),
    )

    def joined(tables: Sequence[Draws]) -> dict[str, Array]:
        return {
            name: np.concatenate([each[name][own] for each, own in zip(tables, kept, strict=True)])[
                order
            ]
            for name in tables[0]
        }

    sampler = joined(
        [part.sampler | {IMPUTATION: np.full(count(part.draws), k)} for k, part in enumerate(parts)]
    )
    poor = [part.diagnostics for part in parts if not part.diagnostics.ok]
    record = {
        "tables": len(parts),
        "is_ours": is_ours,
        "shares": {name: float(is_gap.mean()) for name, is_gap in gaps.items()},
        "r_hat": np.max([part.r_hat for part in parts], axis=0).tolist(),
    }
    return replace(
        first,
        draws=joined([part.draws for part in parts]),
        chains=request.chains,
        sampler={name: values.reshape(request.chains, -1) for name, values in sampler.items()},
        seed=request.seed,
        provenance=replace(
            first.provenance, sampler=first.provenance.sampler | {"imputation": record}
        ),
        doubts=tuple(
            f"So it was in {len(poor)} of the {len(parts)} tables, of which the first says: {each}"
            for each in poor[:1]
        ),
        filled=pd.concat(dict(enumerate(part.cells for part in parts))) if gaps else None,
    )


def _fits(
    model: Model,
    following: Callable[[Fitted | None], pd.DataFrame],
    request: SamplingRequest,
    rng: Rng,
) -> Iterator[Fitted]:
    """The first settles the smooths' knots, and gives any warnings."""
    fitted = sample_posterior(Problem.of(model, following(None)), request)
    while True:
        yield fitted
        own = replace(request, seed=int(rng.integers(2**32)), refines_smooths=False)
        with warnings.catch_warnings(category=StanregWarning, action="ignore"):
            fitted = sample_posterior(Problem.of(fitted.model, following(fitted)), own)


def _tables_needed(parts: Sequence[_Part]) -> int:
    """From the largest share of any parameter's variance that lies between the tables. That is also
    about the correlation of each table with the next."""
    if len(parts) % (LEAST_TABLES // 2) or len(parts) < LEAST_TABLES:
        return len(parts) + 1
    medians, sds = np.transpose([part.moments for part in parts], (1, 0, 2))
    between = medians.var(axis=0, ddof=1)
    share = np.max(between / (between + np.mean(sds**2, axis=0) + 1e-300))
    return int(min(share * (1 + share) / (1 - share + 1e-9) / _STEADY**2, MOST_TABLES))
