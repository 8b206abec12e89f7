"""Names and levels that differ only in what readers overlook."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from stanreg import _numerals as numerals

# Punctuation that does not make another word: around it, or between its letters. The marks in
# A+, A-, A* and A' do, and so do those in .5 and 1-2.
_IDLE_PUNCTUATION = re.compile(
    r"""^[.,;:!"“”]+(?!\d)|[.,;:!"“”。、]+$|(?<=[^\W\d])[-._'](?=[^\W\d])"""
)
# What pasted text brings along: HTML tags, Markdown's bold, and a terminal's colours.
_MARKUP = re.compile(
    r"</?(b|i|u|em|strong|span|br|p)\b[^<>]*>|&nbsp;|^\*\*(?=\w)|(?<=\w\w)\*\*$|\x1b\[[\d;]*m"
)
_TYPOGRAPHY = str.maketrans("‐–—−’‘", "----''")


def respelt(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Give each of `names` that the table lacks to the one column that differs only in case."""
    spare = defaultdict(list)
    for column in (column for column in table.columns if column not in names):
        spare[_folded(column)].append(column)
    renamed = {}
    for name in (name for name in names if name not in table.columns):
        if len(alike := spare[_folded(name)]) == 1:
            renamed[alike[0]] = name
    return table.rename(columns=renamed) if renamed else table


def _folded(text: str) -> str:
    """Without what readers overlook: case, spaces, invisible characters, an accent's encoding."""
    letters = unicodedata.normalize("NFC", text).casefold()
    return "".join(letter for letter in letters if letter.isprintable() and letter != " ")


def bare_word(level: str) -> str:
    """A level without the differences that slips of typing make."""
    plain = unicodedata.normalize("NFKC", _MARKUP.sub("", level) or level)
    folded = _folded(plain).translate(_TYPOGRAPHY)
    if numerals.is_number(folded):  # 1. and 1 may be two codes
        return folded
    return _IDLE_PUNCTUATION.sub("", folded) or folded
