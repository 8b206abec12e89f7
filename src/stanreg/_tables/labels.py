"""Columns of codes with value labels, as Stata, SPSS, SAS and R's haven keep them."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._errors import listing

_ROUND_SCALES = {(0, 10), (1, 10), (0, 100)}
_LONGEST_SCALE = 11  # points, as from -5 to 5
# A label may begin with its code, as in "9. Refused" or "(-1) Missing".
_CODE = r"[\W\d]*"
_EXCUSE = (
    r"(missing( values?| data)?|refus(ed|al)( to answer)?|(do not|don\W?t) know|unknown|n/?a|dk"
    r"|no (answer|response)|not (applicable|answered|asked|ascertained|stated|known|sure)"
    r"|inapplicable|prefer not to (say|answer))"
)
_NO_ANSWER = re.compile(rf"{_CODE}{_EXCUSE}(\W+(or )?{_EXCUSE})*\W*", re.IGNORECASE)
_YES = re.compile(_CODE + r"(yes|true|ja|oui|s[ií]|sim)\W*", re.IGNORECASE)

# Warnings, with a place for the columns that they are about.
_MADE_GAPS = "Codes whose labels say that there is no answer are read as missing: {}."
_KEPT_NUMBERS = (
    "Columns with labels for only some of their values are read as numbers: {}. If such a code "
    "is no measurement, declare it missing. If a column holds categories, fit it as C(name)."
)
_KEPT_LEVELS = (
    "Labels that say that there is no answer are read as categories, because the file does not "
    "declare them missing: {}. Declare them missing to leave those rows out."
)
_SHARED = "Codes that share a label are kept apart: {}. Recode them if they are one category."
_YES_FIRST = (
    "Yes is coded before no in {}. As an outcome, such a column has the second label as its "
    "event. To model the first, compare with its label, as in I(name == 'Yes')."
)


def apply_labels(
    column: pd.Series, by_code: Mapping[Any, str], nominal: bool
) -> tuple[pd.Series, dict[str, str]]:
    """Categories if every value has a label, and an example for each warning that is due."""
    labels = {code: label.strip() for code, label in by_code.items() if label.strip()}
    codes = sorted(column.dropna().unique().tolist())
    used = {code: labels[code] for code in codes if code in labels}
    if not used:
        return column, {}
    if len(used) < len(codes) and column.dtype.kind in "iuf":
        return _partly_labelled(column, codes, labels)
    # Names depend on the labels alone, so that files with different rows agree on them.
    names = _distinct_names({code: code for code in codes if code not in labels} | labels)
    if len(used) < len(codes):  # a code in text can stand for itself
        return column.map(names), {}
    positions = pd.Index(codes).get_indexer(column)
    categories = pd.Categorical.from_codes(positions, [names[c] for c in codes], not nominal)
    examples = {}
    if unanswered := _without_answer(used):
        examples[_KEPT_LEVELS] = _show(unanswered)
    if shared := {code: label for code, label in used.items() if names[code] != label}:
        examples[_SHARED] = listing([names[code] for code in shared], 3)
    if len(codes) == 2 and _YES.fullmatch(used[codes[0]]):
        examples[_YES_FIRST] = _show(used)
    return pd.Series(categories, column.index), examples


def _partly_labelled(
    column: pd.Series, codes: list[float], labels: Mapping[Any, str]
) -> tuple[pd.Series, dict[str, str]]:
    """Numbers. A labelled one may be a point of the scale, or stand for something else."""
    examples = {}
    if unanswered := _without_answer({code: labels[code] for code in codes if code in labels}):
        column = column.mask(column.isin(list(unanswered)))
        codes = [code for code in codes if code not in unanswered]
        examples[_MADE_GAPS] = _show(unanswered)
    used = {code: labels[code] for code in codes if code in labels}
    if used and not _is_rating_scale(codes, labels):
        unlabelled = next(code for code in codes if code not in labels)
        examples[_KEPT_NUMBERS] = f"{_show(used)}, but {_spell(unlabelled)} has no label"
    return column, examples


def _is_rating_scale(codes: list[float], labels: Mapping[Any, str]) -> bool:
    """Whether the codes lie on a scale with labels for its ends, and perhaps its middle."""
    numbered = [code for code in labels if not isinstance(code, str)]
    low = max((code for code in numbered if code <= codes[0]), default=-np.inf)
    high = min((code for code in numbered if code >= codes[-1]), default=np.inf)
    anchors = {code for code in numbered if low <= code <= high}
    if not anchors <= {low, (low + high) / 2, high}:
        return False
    if (low, high) in _ROUND_SCALES:
        return True
    # An end such as 9 may stand for no answer, unless every point up to it occurs.
    return high - low < _LONGEST_SCALE and {*codes, *anchors} == set(np.arange(low, high + 1))


def _distinct_names(labels: Mapping[Any, str]) -> dict[Any, str]:
    counts = Counter(labels.values())
    return {
        code: label if counts[label] == 1 else f"{label} ({_spell(code)})"
        for code, label in labels.items()
    }


def _without_answer(labels: Mapping[Any, str]) -> dict[Any, str]:
    return {code: label for code, label in labels.items() if _NO_ANSWER.fullmatch(label)}


def _show(labels: Mapping[Any, str]) -> str:
    return ", ".join(f"{_spell(code)} = {label!r}" for code, label in list(labels.items())[:3])


def _spell(code: object) -> str:
    return repr(code).removesuffix(".0") if isinstance(code, float) else str(code)
