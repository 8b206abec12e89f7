"""One table out of a file that may hold several."""

from collections.abc import Sequence

from stanreg._errors import DataError, listing, suggestion
from stanreg._tables.formats import Sheet


def choose(names: Sequence[str], sheet: Sheet, noun: str = "table") -> str:
    """The only name, or the one that `sheet` spells or counts to."""
    if sheet is None:
        if len(names) > 1:
            raise DataError(
                f"it holds several tables: {listing(names, 12)}. "
                f'Choose one, as in sheet="{names[0]}" (--sheet "{names[0]}").'
            )
        return names[0]
    if isinstance(sheet, str) and sheet in names:
        return sheet
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    if str(sheet) not in by_position:
        raise DataError(f"it has no {noun} {sheet!r}. {suggestion(sheet, names)}")
    return by_position[str(sheet)]
