"""Which of a table's first rows holds its names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from stanreg._dates import is_date
from stanreg._errors import DataError, listing
from stanreg._numerals import GAPS, is_number
from stanreg._tables.cells import PADDING

HEAD = 500  # rows that are searched for the header
HEADER_ROW_OPTION = "header_row={0} (--header-row {0})"
Row: TypeAlias = tuple[int, list[str]]  # a line number and its cells

_BODY_ROWS = 50
_RULE = re.compile(r"[-=:+|]{3,}")  # as drawn under the names in Markdown and by databases
_YEAR = re.compile(r"(1[7-9]|2[01])\d\d")
_QUESTION = re.compile(r"\w+ .+\?")
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:.*""")  # Qualtrics
_RESPONSE, _OPEN_RESPONSE = "Response", "Open-Ended Response"  # SurveyMonkey
_NEAR_NUMBER = re.compile(r"[-+<>≤≥~$€£(]* ?[.,]?\d[^/]*")  # <0.5 or 3+, but not the unit 1/s


class Header(NamedTuple):
    line: int
    names: list[str]
    last_line: int  # the rows begin after this line


class Start(NamedTuple):
    """The lines of the names and of the first observation, if the user gives them."""

    header_row: int | None
    data_row: int | None


def find_header(head: list[Row], start: Start) -> Header:
    """Find the names among the first rows that are not empty."""
    header_row, data_row = start
    if not head:
        raise DataError("it is empty.")
    if header_row is None:
        position = header_position(head)
    elif (position := next((i for i, row in enumerate(head) if row[0] == header_row), -1)) < 0:
        raise DataError(f"line {header_row} is empty or past the end, so it is not the header.")
    (line, names), below = head[position], head[position + 1 :]
    if header_row is None and any(map(is_number, names)) and position != _row_of_years(head):
        raise DataError(
            f"line {line} ({listing(names, 4)}) looks like data, not column names. Add a header, "
            f"or if these are the names, pass {HEADER_ROW_OPTION.format(line)}."
        )
    if data_row is not None:
        if not line < data_row <= head[-1][0]:
            raise DataError(
                f"data_row (--data-row) must be a line soon after the header's, {line}."
            )
        return Header(line, names, data_row - 1)
    last_line = line
    for _ in range(_count_of_captions(names, below)):
        last_line = below.pop(0)[0]
    if header_row is None and below and below[0][1] != names and _is_second_header(below):
        last = 0
        while last + 1 < len(below) and _is_second_header(below[last + 1 :]):
            last += 1
        second, cells = below[last]
        raise DataError(
            f"line {line} and line {second} ({listing(cells, 4)}) both look like headers. If the "
            f"names are on line {second}, pass {HEADER_ROW_OPTION.format(second)}. If that line "
            f"holds units or wording, pass data_row={second + 1} (--data-row {second + 1}). If it "
            f"is an observation, pass {HEADER_ROW_OPTION.format(line)}."
        )
    return Header(line, names, last_line)


def header_position(head: list[Row]) -> int:
    """The position of the first row that is no title or comment."""
    if (of_years := _row_of_years(head)) is not None:
        return of_years
    rows, body = [cells for _, cells in head], body_rows(head)
    usual_length = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    counts = Counter(i for row in body for i, cell in enumerate(row) if cell)
    used = sorted(i for i, count in counts.items() if 2 * count > len(body))
    numeric = _numeric_columns(body)

    def spans(row: list[str]) -> bool:
        return all(i < len(row) and row[i] for i in used[1:] or used)  # row labels need no name

    def fits(row: list[str]) -> bool:
        return spans(row) and named_width(row) <= usual_length

    def is_data(row: list[str]) -> bool:
        values = [row[i] for i in numeric if i < len(row) and row[i]]
        found = sum(is_number(cell) or cell.lower() in GAPS for cell in values)
        return fits(row) and 2 * found > len(numeric)

    first_data = next((i for i, row in enumerate(rows) if is_data(row)), 0)

    def is_title(position: int) -> bool:
        row, following = rows[position : position + 2]
        if is_comment(row):
            return is_comment(following) or _is_words(following)
        # Separators within a title can split it into any number of cells.
        if not fits(row) and len(row) != usual_length and position < first_data - 1:
            if any(fits(later) and _is_words(later) for later in rows[position + 1 : first_data]):
                return True
            if _is_words(last := rows[first_data - 1]) and len(last) == usual_length - 1 > 1:
                return True
        filled = sum(map(bool, row))
        could_be_names = len(row) == len(following) - 1 or (spans(following) and filled > 1)
        if could_be_names and not _is_words(following):
            return False
        return not spans(row) and filled <= max(2, len(used) / 2)

    first = next((position for position in range(len(rows) - 1) if not is_title(position)), 0)
    # Notes may be as wide as the table. An empty or a short line then sets them apart from it.
    if first < (last := first_data - 1) and fits(rows[last]) and _is_second_header(head[last:]):
        is_apart = head[last][0] - head[last - 1][0] > head[last + 1][0] - head[last][0]
        if is_apart or (first < last - 1 and not spans(rows[last - 1])):
            return last
    return first


def body_rows(head: list[Row]) -> list[list[str]]:
    """A sample of rows that are very likely observations."""
    rows = [cells for _, cells in head if not is_comment(cells)]
    with_numbers = [row for row in rows if not _is_words(row)]
    if 3 * len(with_numbers) >= len(rows):
        rows = with_numbers
    return rows[len(rows) // 2 :][:_BODY_ROWS]


def is_comment(cells: list[str]) -> bool:
    first = cells[0]
    return first.startswith(("# ", "##")) or (first == "#" and len(cells) == 1)


def named_width(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def clean_names(names: Sequence[object]) -> list[str]:
    """Names as they would be typed in a formula."""
    clean = [unicodedata.normalize("NFC", " ".join(str(n).strip(PADDING).split())) for n in names]
    if twice := [name for name, count in Counter(clean).items() if name and count > 1]:
        raise DataError(f"duplicate column names: {listing(twice)}. Rename or delete the copies.")
    return clean


def _row_of_years(head: list[Row]) -> int | None:
    """The header of a table with a column for each year, if it is the first row that wide."""

    def has_years(cells: list[str]) -> bool:
        years = [int(cell) if _YEAR.fullmatch(cell) else 0 for cell in filter(is_number, cells)]
        longest = 10 if len(years) > 2 else 1
        return len(years) > 1 and all(0 < abs(b - a) <= longest for a, b in pairwise(years))

    widths = [named_width(cells) for _, cells in head]
    first = next(i for i, width in enumerate(widths) if 2 * width > max(widths))
    is_only = has_years(head[first][1]) and not any(has_years(row[1]) for row in head[first + 1 :])
    return first if is_only else None


def _count_of_captions(names: list[str], below: list[Row]) -> int:
    """The rows under the names that are surely no data: a rule, or a survey's wording."""
    for count, (_, cells) in enumerate(below[:2], 1):
        if all(map(_IMPORT_ID.fullmatch, filter(None, cells))):
            return count
    if not below or below[0][1] == names:
        return 0
    if _is_rule(below) or set(below[0][1]) - {"", _RESPONSE} == {_OPEN_RESPONSE}:
        return 1
    wording, later = below[0][1], {cell for _, cells in below[1:] for cell in cells}
    pairs = zip(names, wording, strict=False)
    respelt = [b for a, b in pairs if a != b and a.lower() == b.replace(" ", "").lower()]
    # "Start Date" under StartDate is no value, but Treatment under treatment may be one.
    is_sure = " " in "".join(respelt) or (bool(respelt) and _is_second_header(below))
    return int(is_sure and _is_words(wording) and later.isdisjoint(filter(None, wording)))


def _is_words(cells: list[str]) -> bool:
    return not any(map(is_number, cells))


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """The columns in which most cells, other than gaps, are numbers."""
    balance: Counter[int] = Counter()
    for row in rows:
        for i, cell in enumerate(row):
            if cell.lower() not in GAPS:
                balance[i] += 1 if is_number(cell) else -1
    return [i for i, excess in balance.items() if excess > 0]


def _is_rule(below: list[Row]) -> bool:
    """Whether the first row is a drawn line, or a row of units that has only dashes for none."""
    filled = {i: cell for i, cell in enumerate(below[0][1]) if cell}
    if all(map(_RULE.fullmatch, filled.values())):
        return True
    if not set(filled.values()) <= {"-", "–", "—", "[-]"}:
        return False
    return filled.keys() <= set(_numeric_columns([cells for _, cells in below[1:_BODY_ROWS]]))


def _is_second_header(below: list[Row]) -> bool:
    """Whether the first row holds words, such as units, above the columns of numbers."""
    first, rest = below[0][1], [cells for _, cells in below[1 : 1 + _BODY_ROWS]]
    numeric = set(_numeric_columns(rest))
    filled = {i: cell for i, cell in enumerate(first) if cell.lower() not in GAPS}
    seen_below = {i for row in rest for i, cell in filled.items() if row[i : i + 1] == [cell]}
    dated = (i for i, cell in filled.items() if not is_date(cell) and i not in seen_below)
    if any(rest and all(i < len(row) and is_date(row[i]) for row in rest) for i in dated):
        return _is_words(first)
    if any(_QUESTION.fullmatch(cell) for cell in first) and "?" not in "".join(map("".join, rest)):
        return _is_words(first)
    if set(filled.values()) == {_RESPONSE} and len(filled) > 1 and not seen_below:
        return True
    words = [
        cell
        for i, cell in filled.items()
        if i in numeric
        and i not in seen_below
        and not (is_number(cell) or _NEAR_NUMBER.fullmatch(cell))
    ]
    if 2 * len(words) <= len(numeric & filled.keys()):
        return False
    if len(words) > 1 or words[0].startswith(("(", "[")):
        return True
    # A single word is a stray value, unless the rest of its row is out of place too.
    labels = {i: [row[i] for row in rest if i < len(row)] for i in filled.keys() - numeric}
    return all(
        i not in seen_below and 2 * len(set(cells)) <= len(cells) for i, cells in labels.items()
    )
