"""Which separator makes a table of a text file's first lines."""

import re
from typing import NamedTuple

from stanreg._errors import DataError
from stanreg._numerals import GAPS, is_number
from stanreg._tables.header import Row, body_rows, header_position, is_comment, named_width
from stanreg._tables.records import ALIGNED, SPACES, first_rows

ONE_COLUMN = "\x1f"  # a separator that text does not contain
_DELIMITERS = "\t;|,"  # a tie goes to the one that is least common in ordinary text
_ROWS_COMPARED = 50
_MOST_WORDS_IN_A_LEVEL = 6
_MARKUP = re.compile(r'\s*(\{\s*("|$)|\[\s*([{\[]|$)|<[?!]|<\w+(\s+[\w:]+=.*)?>\s*(<|$))')
_STRUCTURE = re.compile(r"^@|[\t;|,{}]|  |\w: |\w ?= ?\w")


class _Reading(NamedTuple):
    """The first lines as one separator splits them."""

    sep: str
    names: list[str]
    rows: list[list[str]]
    named: bool  # there are enough names, and they are not all numbers
    misfits: int  # rows with more or fewer cells than there are names
    labelled: bool  # every row has one cell too many, as with row labels
    indented: bool  # the header leaves room for row labels
    numbers: int
    joined: bool  # a cell holds several numbers

    @property
    def regular(self) -> bool:
        return not (self.misfits or self.joined)


def find_separator(lines: list[str], skip: int) -> str:
    """The separator that gives each row a cell for each name, or else the nearest to doing so."""
    if _MARKUP.match(next((line for line in lines[skip:] if line.strip()), "")):
        raise DataError("it looks like JSON, XML or HTML. Save the table as CSV.")
    readings = filter(None, (_read(lines, sep, skip) for sep in _DELIMITERS))
    delimited = max(readings, key=lambda r: (r.named, r.numbers, len(r.rows)), default=None)
    named = delimited if delimited and delimited.named else None
    if named and named.sep != "\t" and not named.joined:
        return named.sep
    # Tabs are the one delimiter that people mix with spaces.
    spaced = _read_spaced(lines, skip)
    if named and named.regular:
        header_of_spaces = spaced and len(spaced.rows) > len(named.rows)
        if not (header_of_spaces and any(map(is_number, named.names))):
            return named.sep
    # Where no reading is regular, the parser will name the first line that does not fit.
    if best := spaced if spaced and spaced.regular else named or spaced or delimited:
        return best.sep
    head = [row for row in first_rows(lines, ONE_COLUMN, skip) if not is_comment(row[1])]
    if head and (between_names := re.search(r"[\t;|]|,(?! )", lines[head[0][0] - 1].strip())):
        return between_names[0]
    _check_one_column(head, lines)
    return ONE_COLUMN


def is_indented(header_line: str, row_lines: list[str]) -> bool:
    """Whether the header begins to the right of each row's first word, as in a printed frame."""
    indent = len(header_line) - len(header_line.lstrip(" "))
    return all(line[:indent].strip() and " " in line[:indent].lstrip() for line in row_lines)


def _read_spaced(lines: list[str], skip: int) -> _Reading | None:
    """The better reading with spaces between cells: any run of them, or only two or more."""
    spaced, aligned = _read(lines, SPACES, skip), _read(lines, ALIGNED, skip)
    if not aligned:
        # Words with single spaces between them are as likely one column of phrases.
        return spaced if spaced and (spaced.numbers or '"' in "".join(lines[skip:])) else None
    aligned_fits = aligned.labelled if aligned.indented else not aligned.misfits
    if aligned_fits and not aligned.joined and not _word_for_word(aligned):
        return aligned
    if not spaced or spaced.regular or spaced.labelled or not aligned.misfits:
        return spaced
    return min(spaced, aligned, key=lambda reading: reading.misfits)


def _read(lines: list[str], sep: str, skip: int) -> _Reading | None:
    """None if the separator leaves a single column."""
    head = first_rows(lines, sep, skip)
    body = body_rows(head)
    if not body or 2 * sum(len(row) > 1 for row in body) < len(body):
        return None
    (header_line, names), *below = head[header_position(head) :]
    rows = [cells for _, cells in below]
    if len(names) == 1:
        whole_lines = [sep.join(row) for row in rows]
        if all(is_number(line) or line.lower() in GAPS for line in whole_lines):
            return None  # as in 1,5 or 1 234
        if sep == SPACES and len({row[0] for row in rows}) < len(rows):
            return None  # as in Site 1 and Site 2
    width = named_width(names)
    usual_width = sorted(map(named_width, body))[len(body) // 2]
    return _Reading(
        sep,
        names,
        rows,
        named=len(names) >= max(2, usual_width - 1) and not all(map(is_number, names)),
        misfits=sum(len(row) < width or any(row[len(names) :]) for row in rows),
        labelled={len(row) for row in rows} == {len(names) + 1},
        indented=is_indented(lines[header_line - 1], [lines[line - 1] for line, _ in below]),
        numbers=sum(is_number(cell) for row in rows[-_ROWS_COMPARED:] for cell in row),
        joined=any(_has_joined_numbers(cell) for row in rows for cell in row if " " in cell),
    )


def _has_joined_numbers(cell: str) -> bool:
    return all(map(is_number, cell.split())) and not is_number(cell)


def _word_for_word(reading: _Reading) -> bool:
    """Whether each word of the names has a word under it, so that single spaces separate too."""
    rows = [reading.names, *(row[1:] if reading.labelled else row for row in reading.rows)]
    counts = [[len(cell.split()) for cell in row] for row in rows]
    return all(row == counts[0] for row in counts)


def _check_one_column(head: list[Row], lines: list[str]) -> None:
    """Refuse text that no separator splits, unless it reads as one column of values."""
    values = [(line, cells[0]) for line, cells in head[1:] if cells[0].lower() not in GAPS]
    bare = [
        (line, text)
        for line, text in values
        if not (is_number(text) or lines[line - 1].startswith('"'))
    ]
    doubtful = [
        (line, text)
        for line, text in bare
        if _STRUCTURE.search(text)
        or len(words := text.split()) > _MOST_WORDS_IN_A_LEVEL
        or sum(map(is_number, words)) > 1
    ]
    phrases = [(line, text) for line, text in bare if " " in text]
    if 2 * len(phrases) > len(values) and " " in head[0][1][0]:
        doubtful += phrases
    if bare and len(head[0][1][0].split()) > 2 * _MOST_WORDS_IN_A_LEVEL:  # a sentence for a name
        doubtful += bare
    for mark in ":/~^":  # a rare separator
        if bare and mark in head[0][1][0] and all(mark in text for _, text in values):
            doubtful += bare
    if doubtful:
        line, text = doubtful[0]
        raise DataError(
            f"no separator splits it into columns (line {line} is {text[:60]!r}). Save it as CSV, "
            'or name the separator, as in sep="space" (--sep space). If it is a single column, '
            'pass sep="tab" (--sep tab).'
        )
