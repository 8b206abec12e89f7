"""Group-level terms: columns whose coefficients differ from group to group."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._algebra.rank import ROUNDING, ColumnSpace
from stanreg._design.dependence.across import Across, learn_across
from stanreg._design.dependence.stated import Structure, check_levels
from stanreg._design.formula.special_terms import GroupRequest
from stanreg._design.table.calendar import Calendars, among, labelled
from stanreg._design.table.ids import combinations
from stanreg._design.terms.population import Population, Product, population_of
from stanreg._design.terms.targets import positions_for_targets
from stanreg._design.terms.variable import Variable
from stanreg._errors import DataError, FormulaError, listing
from stanreg._numerals import sort_levels
from stanreg._types import Array

_ID = re.compile(r'"((?:[^"]|"")*)"|([^:]+)')
MOST_EFFECTS_PER_LEVEL = 20
MOST_EFFECTS = 200_000


@dataclass(frozen=True)
class GroupTerms:
    """All the terms of one grouping factor. Each level has an effect for each column of `terms`.

    `parts` is a partition of those columns. Effects within a part are correlated, and parts are
    independent. The methods take the fitted data, or a frame from `Design.conform`.
    """

    name: str
    by: tuple[str, ...]  # the table's grouping columns
    levels: list[str]
    terms: Population
    parts: tuple[tuple[int, ...], ...]
    across: Across | None = None  # None if the levels are independent, and a row has one
    is_multiple: bool = False  # each of the columns `by` names a level of the row
    calendars: Calendars = field(default_factory=dict)  # of those of `by` that count years

    def __post_init__(self) -> None:
        if sorted(j for part in self.parts for j in part) != list(range(len(self.terms.names))):
            raise ValueError(f"the parts of {self.name} do not hold each of its effects once")

    @property
    def columns(self) -> list[str]:
        """The table's columns that the slopes use."""
        return self.terms.columns

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.terms.variables

    def for_targets(self, targets: tuple[str, ...]) -> "GroupTerms":
        """A term's effects on the several targets are correlated, unless its levels are."""
        width = len(self.terms.names)
        parts = (positions_for_targets(part, width, len(targets)).ravel() for part in self.parts)
        terms = replace(self.terms, targets=targets)
        if self.across:
            return replace(self, terms=terms, parts=tuple((j,) for j in range(len(terms.names))))
        return replace(self, terms=terms, parts=tuple(tuple(part.tolist()) for part in parts))

    @cached_property
    def memberships(self) -> list["GroupTerms"]:
        """The factor as each of a row's levels has it. The row gets the mean of their effects."""
        if not self.is_multiple:
            return [self]
        return [replace(self, by=(column,), is_multiple=False) for column in self.by]

    def codes(self, frame: pd.DataFrame) -> Array:
        """Each row's position in `levels`, or -1 for an unseen level or a gap."""
        rows, found = combinations(labelled(frame, self.calendars), self.by)
        return np.array([*(self._positions.get(level_label(ids), -1) for ids in found), -1])[rows]

    def labels(self, frame: pd.DataFrame) -> Array:
        """Each row's level, seen or not, spelt as in `levels`. A gap is None."""
        rows, found = combinations(labelled(frame, self.calendars), self.by)
        return np.array([*map(level_label, found), None], dtype=object)[rows]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}


def level_label(ids: tuple[str, ...]) -> str:
    """Ids joined by colons. They are quoted as in a CSV file, so no two labels are alike."""
    if len(ids) == 1:
        return ids[0]
    return ":".join(
        '"' + each.replace('"', '""') + '"' if ":" in each or '"' in each else each for each in ids
    )


def level_ids(label: str, n_columns: int) -> tuple[str, ...]:
    """The ids that `level_label` joined."""
    if n_columns == 1:
        return (label,)
    return tuple(bare or quoted.replace('""', '"') for quoted, bare in _ID.findall(label))


def learn_groups(
    requests: Sequence[GroupRequest],
    variables: Mapping[str, Variable],
    frame: pd.DataFrame,
    structures: Mapping[str, Structure],
    calendars: Calendars,
) -> list[GroupTerms]:
    """One block for each grouping factor. `variables` has the slopes' expressions, by source."""
    by_factor = defaultdict(list)
    for request in requests:
        by_factor[frozenset(request.by), request.is_multiple].append(request)
    groups, codes = [], []
    for same_factor in by_factor.values():
        by, is_multiple = same_factor[0].by, same_factor[0].is_multiple
        name = ":".join(f"`{column}`" if ":" in column else column for column in by)
        name = f"mm({', '.join(by)})" if is_multiple else name
        terms, parts = _side_by_side(name, same_factor, variables)
        rows, found = combinations(labelled(frame, dated := among(calendars, by)), by)
        group = GroupTerms(name, by, list(map(level_label, found)), terms, parts, calendars=dated)
        if is_multiple or name in structures:
            group = _structured(group, structures.get(name), found, rows)
        groups.append(group)
        codes.append(rows)
    _check_levels(groups, codes)
    for group, rows in zip(groups, codes, strict=True):
        if group.terms.products:
            Z = group.terms.matrix(frame)
            if not group.across:
                _refuse_constant_slopes(group, Z, rows)
            _refuse_redundant_effects(group, Z)
    return groups


def _structured(
    group: GroupTerms, structure: Structure | None, found: list[tuple[str, ...]], rows: Array
) -> GroupTerms:
    """Without a `structure` it has multiple membership. `found` are the ids that `rows` point
    to."""
    if max(map(len, group.parts)) > 1:
        raise FormulaError(
            f"The levels of {group.name!r} are not independent, so the effects within one must be. "
            f"Write two bars, as in (1 + x||{group.name})."
        )
    if structure is None:
        levels = sort_levels({level for ids in found for level in ids})
        check_levels(len(levels), group.name)
        shared = [sum(n**2 for n in Counter(ids).values()) / len(ids) ** 2 for ids in found]
        across = Across(len(levels), float(np.mean(np.array(shared)[rows])))
        return replace(group, levels=levels, across=across, is_multiple=True)
    if len(group.by) > 1:
        raise FormulaError(f"A structure is for a factor of one column, unlike {group.name!r}.")
    levels, across = learn_across(structure, group.name, group.levels)
    return replace(group, levels=levels, across=across)


def _side_by_side(
    name: str, requests: list[GroupRequest], variables: Mapping[str, Variable]
) -> tuple[Population, tuple[tuple[int, ...], ...]]:
    """The columns of a factor's terms, with the intercept first, and their partition."""
    sources = dict.fromkeys(s for request in requests for term in request.terms for s in term)
    used = [variables[source] for source in sources]
    intercepts = sum(request.intercept for request in requests)
    if intercepts > 1:
        raise FormulaError(
            f"The formula gives {name!r} an intercept twice. A group-level term has one unless it "
            f"starts with 0, so write (1 + x|{name}), or (1|{name}) + (0 + x|{name}) for effects "
            "that are not correlated."
        )
    products: list[Product] = []
    parts: list[tuple[int, ...]] = []
    end = intercepts
    for request in requests:
        own = population_of(request.terms, request.intercept, used)
        start, end = end, end + sum(map(own.width, own.products))
        if end > MOST_EFFECTS_PER_LEVEL:
            raise DataError(
                f"Each level of {name!r} would have {end:,} effects, and the limit is "
                f"{MOST_EFFECTS_PER_LEVEL}. The slope goes before the bar and the group after it, "
                f"as in (x|group). For a category h with many levels, write (1|{name}:h)."
            )
        columns = [0] * request.intercept + list(range(start, end))
        parts += [tuple(columns)] if request.correlated else [(column,) for column in columns]
        products += own.products
    terms = Population(bool(intercepts), tuple(used), tuple(products))
    if twice := [effect for effect, count in Counter(terms.names).items() if count > 1]:
        raise FormulaError(
            f"The formula gives {name!r} the effect {twice[0]!r} twice. Keep it in one term."
        )
    return terms, tuple(sorted(parts))


def _check_levels(groups: list[GroupTerms], codes: list[Array]) -> None:
    for group in groups:
        if len(group.levels) < 2:
            raise DataError(
                f"The grouping factor {group.name!r} has one level, {group.levels[0]!r}, in the "
                "rows used, so nothing shows how groups differ. Leave its terms out."
            )
    sizes = {group.name: len(group.levels) * len(group.terms.names) for group in groups}
    if sum(sizes.values()) > MOST_EFFECTS:
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"The model would have {sum(sizes.values()):,} group-level effects, "
            f"{sizes[largest]:,} of them from {largest!r}, and the limit is {MOST_EFFECTS:,}. "
            "Use fewer slopes, or a sample of the groups."
        )
    seen: dict[bytes, str] = {}
    for group, rows in zip(groups, codes, strict=True):
        if group.across:
            continue
        # Numbered in order of appearance, the same split of the rows has the same codes.
        twin = seen.setdefault(pd.factorize(rows)[0].tobytes(), group.name)
        if twin != group.name:
            raise DataError(
                f"The grouping factors {twin!r} and {group.name!r} split the rows into the same "
                "groups, so nothing tells their effects apart. Keep one of them."
            )


def _refuse_constant_slopes(group: GroupTerms, Z: Array, codes: Array) -> None:
    """A column that is constant within groups acts as an intercept, and a group can have one.

    So (0 + h|g) passes where each group has one level of h: each level has its own SD.
    """
    names = np.array(group.terms.names)
    if zero := names[~Z.any(axis=0)].tolist():
        raise DataError(
            f"The slope {zero[0]!r} of {group.name!r} is zero in every row used. Leave it out."
        )
    first = Z[np.unique(codes, return_index=True)[1]]
    constant = np.array(
        [np.allclose(Z[:, j], first[codes, j], rtol=ROUNDING, atol=0) for j in range(len(names))]
    )
    acting = (first != 0) & constant
    if len(crowded := acting[acting.sum(axis=1) > 1]):
        slope = names[crowded[0]].tolist()[-1]
        raise DataError(
            f"The slope {slope!r} is constant within every level of {group.name!r}, so nothing "
            "tells it from the group's intercept. Make it a population term only, as in "
            f"y ~ x + (1|{group.name})."
        )


def _refuse_redundant_effects(group: GroupTerms, Z: Array) -> None:
    """Collinear columns pass only if Z S Z' still determines the effects' covariance S.

    It does for (1|g) + (0 + h||g), and does not for (1|g) + (0 + h|g).
    """
    space = ColumnSpace.of(Z)
    if space.rank == Z.shape[1]:
        return
    # The rows of V are the columns of Z, in coordinates that keep their linear relations.
    pairs = [p for part in group.parts for p in itertools.combinations_with_replacement(part, 2)]
    outer = [np.outer(space.V[a], space.V[b]) for a, b in pairs]
    covariances = np.array([(each + each.T).ravel() for each in outer])
    if np.linalg.matrix_rank(covariances, tol=np.sqrt(ROUNDING)) < len(pairs):
        names = np.array(group.terms.names)[space.collinear()].tolist()
        raise DataError(
            f"The effects {listing(names)} of {group.name!r} are exactly collinear, so the "
            "formula has the same effect twice. Leave one out."
        )
