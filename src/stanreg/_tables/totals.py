"""Rows that hold the sums or means of other rows, found by arithmetic.

A claim says that one row sums up a block of others. Each column that bears it out gives the
chance of so close a match in ordinary data. A row is refused if the product of those chances,
allowing for all the rows and columns that were tried, is tiny.
"""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from stanreg._errors import DataError
from stanreg._numerals import are_numbers, as_texts
from stanreg._tables.coincidence import (
    LONGEST_GROUP,
    SAMPLE,
    Claims,
    chances,
    continues_a_sequence,
    follows_from,
    has_extra_digits,
    is_symmetric,
    spacing,
    stands_out,
)
from stanreg._types import Array

_FALSE_ALARM = 2e-4  # five rows whose last holds the sums of two columns of digits come to 1e-4
_WEAKEST_MEAN = 0.1  # on a short rating scale, the middle answer is no sign of a mean
_MOST_COLUMNS = 20
_FOOT_ROWS = 12  # a stack of summaries, such as the count, the mean and the SD
_CLAIMS_WEIGHED = 10
_GROUPS_FOLLOWED = 8
_HOPELESS = 10  # a chance that later groups will not bring down
_INNER_ROW = 10  # how much likelier a summary is at an end of the table than within it

# For what arithmetic cannot show, such as a median, or a mean of groups of unequal sizes.
_LABEL = re.compile(
    r"(All|(?i:(grand |sub-?)?tota(ls?|le|al)|sum|summe|somme|gesamt|overall|mean|average|median))"
    r"\s*(\(.*\))?:?"
)


class _Finding(NamedTuple):
    chance: float
    row: int
    sums: list[int]  # the columns that bear it out
    means: list[int]


def check_totals(frame: pd.DataFrame, places: Array, noun: str) -> None:
    """Refuse a row of totals, means or subtotals. `places` are the rows' numbers in the file."""
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    others = frame.columns.difference(numeric, sort=False)
    remedy = (
        f"Delete that {noun} and any others like it. If it is an observation, read the file "
        "with keep_totals=True (--keep-totals)."
    )
    if len(frame) < 3 or not numeric:
        return
    labels = [frame[name] for name in others[:_MOST_COLUMNS]]
    if label := _total_label(labels):
        raise DataError(f"{noun} {places[-1]} ({label!r}) looks like a total or a mean. {remedy}")
    columns = [frame[name].to_numpy(float, na_value=np.nan) for name in numeric[:_MOST_COLUMNS]]
    with np.errstate(all="ignore"):
        found = _find(columns, [_codes(column) for column in labels])
    if found and found.chance < _FALSE_ALARM:
        kinds = [kind for kind, seen in [("totals", found.sums), ("means", found.means)] if seen]
        names = ", ".join(repr(numeric[j]) for j in sorted(found.sums + found.means)[:4])
        raise DataError(
            f"{noun} {places[found.row]} holds the {' and '.join(kinds)} of other rows, in "
            f"{names}. {remedy}"
        )


def _total_label(labels: list[pd.Series]) -> str | None:
    """The last row's first text, if it names a summary and no other row has it."""
    for column in labels:
        if isinstance(text := column.iloc[-1], str):
            return text if _LABEL.fullmatch(text) and (column == text).sum() == 1 else None
    return None


def _codes(labels: pd.Series) -> Array:
    """A number for each different label, and NaN for a gap. Numbers as text count as one."""
    try:
        codes, distinct = pd.factorize(labels)
    except (TypeError, NotImplementedError):  # lists and the like
        return np.zeros(len(labels))
    numbered = np.append(are_numbers(as_texts(distinct[:LONGEST_GROUP]), "."), False)
    is_number = numbered[np.minimum(codes, len(numbered) - 1)]
    return np.where(codes < 0, np.nan, np.where(is_number, -1, codes))


def _find(columns: list[Array], labels: list[Array]) -> _Finding | None:
    size = len(columns[0])
    downwards = _Table(columns, labels)
    upwards = _Table([x[::-1] for x in columns], [x[::-1] for x in labels])
    findings = downwards.weigh(_whole_table_claims(columns))
    for start in (0, 1):  # a grand total may come before the first group
        findings += downwards.subtotals(start)
        findings += [found._replace(row=size - 1 - found.row) for found in upwards.subtotals(start)]
    return min(findings, default=None)


def _whole_table_claims(columns: list[Array]) -> Claims:
    """The rows at either end or nearest to the sums and means, and a stack of rows at the foot."""
    size = len(columns[0])
    distance, nearest = np.zeros(size), set()
    for values in columns:
        present = np.isfinite(values)
        if (kept := values[present]).size and (sd := kept.std()):
            filled = np.where(present, values, kept.mean() + 0.01 * sd)  # a gap is nearly a match
            distance += np.abs(filled - kept.mean()) / sd
            nearest.add(int(np.argmin(np.abs(filled - kept.sum() / 2))))
    count = min(_CLAIMS_WEIGHED, size - 1)
    nearest.update(np.argpartition(distance, count)[:count].tolist())
    claims = [(row, 0, size, 1) for row in (0, size - 1)]
    claims += [(row, 0, size, _INNER_ROW * size) for row in sorted(nearest - {0, size - 1})]
    for stop in range(max(3, size - _FOOT_ROWS), size - 1):
        claims += [(row, 0, stop, (size - stop) ** 2) for row in range(stop, size)]
    return Claims(*np.array(claims).T)


class _Table:
    def __init__(self, columns: list[Array], labels: list[Array]) -> None:
        self.columns, self.labels = columns, labels
        self.steps = [spacing(values) for values in columns]

    def subtotals(self, start: int) -> list[_Finding]:
        """The rows most likely to sum up all those from `start`."""
        found = sorted(self.weigh(self._group_claims(start, LONGEST_GROUP)))[:2]
        return [first._replace(chance=self._follow(first, first.row - start)) for first in found]

    def weigh(self, claims: Claims) -> list[_Finding]:
        """The most striking claims, each with its chance in ordinary data."""
        if not len(claims.row):
            return []
        pairs = [chances(x, step, claims) for x, step in zip(self.columns, self.steps, strict=True)]
        as_sum, as_mean = np.array(pairs).transpose(1, 2, 0)  # each is claims by columns
        best = np.minimum(as_sum, np.where(as_mean <= _WEAKEST_MEAN, as_mean, 1))
        striking = np.log(np.minimum(best, 1)).sum(axis=1)
        order = np.argsort(striking + np.log(claims.rivals), kind="stable")
        return [
            found
            for i in order[striking[order] < 0][:_CLAIMS_WEIGHED]
            if (found := self._weigh_one(Claims(*(x[i] for x in claims)), as_sum[i], as_mean[i]))
        ]

    def _follow(self, first: _Finding, group_size: int) -> float:
        """The chance of a subtotal together with like rows under the groups that follow it."""
        chance, last, seen = first.chance, first, {self._values(first)}
        for _ in range(_GROUPS_FOLLOWED):
            if not _FALSE_ALARM <= chance < _HOPELESS:
                break
            alike = [
                found
                for found in self.weigh(self._group_claims(last.row + 1, 10 * group_size))
                if {*found.sums} & {*first.sums} or {*found.means} & {*first.means}
            ]
            if not alike:
                break
            last = min(alike, key=lambda found: found.row)
            if self._values(last) not in seen:  # a repeated design is no new coincidence
                chance *= last.chance
                seen.add(self._values(last))
        return chance

    def _group_claims(self, start: int, longest: int) -> Claims:
        rows = np.arange(start + 2, min(start + longest + 1, len(self.columns[0])))
        return Claims(rows, np.full_like(rows, start), rows, _INNER_ROW * (rows - start))

    def _values(self, found: _Finding) -> tuple[float, ...]:
        return tuple(self.columns[j][found.row] for j in found.sums + found.means)

    def _weigh_one(self, claim: Claims, as_sum: Array, as_mean: Array) -> _Finding | None:
        row = int(claim.row)
        block = np.arange(int(claim.start), int(claim.stop))
        block = block[block != row]
        sums: dict[int, float] = {}
        means: dict[int, float] = {}
        against = 0
        # Of columns that follow from each other, as shares do from counts, the coarsest counts.
        for j in np.argsort(-np.minimum(as_sum, as_mean), kind="stable").tolist():
            values = self.columns[j]
            if not np.isfinite(values[row]) or continues_a_sequence(values, row):
                continue
            if math.isinf(chance := min(as_sum[j], as_mean[j])):
                against += 1
                continue
            if chance >= 1 or follows_from(values, [self.columns[k] for k in sums | means], block):
                continue
            # A value that other rows have too is one that this column tends to take.
            chance = max(chance, ((values == values[row]).sum() - 1) / len(values))
            if as_sum[j] <= as_mean[j]:
                sums[j] = chance
            elif chance <= _WEAKEST_MEAN and not is_symmetric(values[block], self.steps[j]):
                finer = has_extra_digits(values, self.steps[j], row, block)
                means[j] = chance / (len(block) if finer else 1)
        if not (sums or means):
            return None
        set_apart, ordinary = self._judge_labels(row, block)
        # A value amid the others can match for a reason: a gap that was filled with the mean, or
        # changes that cancel. It counts only if the rest of the row reads as a summary too.
        matched = len(sums) + len(means)
        if set_apart:
            summary = matched > against
        else:
            amid = bool(claim.start < row < claim.stop - 1)
            summary = not (against or ordinary or (amid and matched == 1))
        if not summary:
            means = {}
            sums = {j: p for j, p in sums.items() if stands_out(self.columns[j], row, block)}
        if not (matched := len(sums) + len(means)):
            return None
        chance = math.prod([*sums.values(), *means.values()]) / (len(block) if set_apart else 1)
        chance *= float(claim.rivals) * math.comb(matched + against, matched)
        return _Finding(chance, row, list(sums), list(means))

    def _judge_labels(self, row: int, block: Array) -> tuple[bool, bool]:
        """Whether a gap or a label sets the row apart, and whether its labels are the block's."""
        set_apart = any(
            np.isnan(values[row]) and not np.isnan(values[block]).any()
            for values in self.columns + self.labels
        )
        new = [codes for codes in self.labels if codes[row] not in codes[block]]
        for codes in new:
            # A new label means nothing among names, or where it begins the next group.
            sample = codes[block[:SAMPLE]]
            repeated = 2 * len(np.unique(sample)) <= len(sample)
            alone = (codes[max(row - 1, 0) : row + 2] == codes[row]).sum() == 1
            set_apart |= repeated and bool(alone)
        return set_apart, bool(self.labels) and not new
