"""Group-level effects after the fit: unseen levels, their spread, and their summary."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from stanreg._design.dependence.across import InTime
from stanreg._draws.intervals import describe
from stanreg._errors import ArgumentError, ModelError, check_choice, listing, warn
from stanreg._model.blocks.block import Grouping
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.draws import Draws
from stanreg._model.model import Model
from stanreg._types import Array


def warn_of_unseen(model: Model, draws: Draws, frame: pd.DataFrame, grouping: Grouping) -> None:
    """Once for all the rows and factors. Rows with a gap have no result, and do not count."""
    fitted = {
        b.terms.name: b.terms for b in model.groups if grouping.keeps_own(b) and b.name in draws
    }
    if not fitted:
        return
    complete, found = frame.notna().all(axis=1).to_numpy(), []
    for terms in (each for whole in fitted.values() for each in whole.memberships):
        if isinstance(terms.across, InTime):  # a new time follows from those around it
            continue
        if (unseen := complete & (terms.codes(frame) < 0)).any():
            found.append(f"{listing(pd.unique(terms.labels(frame[unseen])))} of {terms.name!r}")
    if found:
        warn(
            f"The fit has not seen these levels: {'; '.join(found)}. The effects of each are drawn "
            "from the population of groups, once for all its rows."
        )


def variances_of_effects(
    blocks: list[GroupBlock], draws: Draws
) -> Callable[[pd.DataFrame], dict[str, Array]]:
    """A function from rows to the variance that new groups give each linear predictor, as rows by
    draws."""
    roots = {block: block.new_root(draws).transpose(2, 1, 0) for block in blocks}

    def of_rows(frame: pd.DataFrame) -> dict[str, Array]:
        variances: dict[str, Array] = {}
        for block, root in roots.items():
            part = np.sum((block.matrix(frame) @ root) ** 2, axis=0)
            variances[block.parameter] = part + variances.get(block.parameter, 0)
        return variances

    return of_rows


def factor_named(model: Model, name: str | None) -> list[GroupBlock]:
    """Its blocks, in any linear predictors. The name may be left out if there is only one
    factor."""
    if not (factors := model.factors):
        raise ModelError("The model has no group-level terms, such as (1|g).")
    if name is None and len(factors) > 1:
        raise ArgumentError(f"Name one of the grouping factors {listing(factors)}.")
    name = next(iter(factors)) if name is None else name
    # lme4 calls the inner factor of a/b "b:a", and either order names the same groups.
    alike = (known for known in factors if sorted(known.split(":")) == sorted(str(name).split(":")))
    name = name if name in factors else next(alike, name)
    check_choice("grouping factor", name, factors)
    return [block for block in model.groups if block.terms.name == name]


def effects_by_level(blocks: list[GroupBlock], draws: Draws) -> tuple[list[str], Array]:
    """Their names and their draws, level after level."""
    terms, effects = (
        [n for block in blocks for n in block.effect_names],
        [draws[b.name] for b in blocks],
    )
    names = [f"{term}[{level}]" for level in blocks[0].terms.levels for term in terms]
    return names, effects[0] if len(blocks) == 1 else np.dstack(effects)


def effects_by_term(blocks: list[GroupBlock], draws: Draws, prob: float) -> dict[str, pd.DataFrame]:
    """For each term, the summary of its effects by level."""
    return {
        term: describe(draws[block.name][:, :, position], block.terms.levels, prob, "eti")
        for block in blocks
        for position, term in enumerate(block.effect_names)
    }
