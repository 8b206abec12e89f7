"""The largest tables that are read."""

from stanreg._errors import DataError

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_R_BYTES = 500_000_000
# Unpacking 2 GB takes many seconds. A small file that swells as no table does is stopped sooner.
MAX_SWELLING, MAX_BYTES_OF_ANY_SWELLING = 1_000, 100_000_000
MAX_CELLS = 250_000_000
MAX_COLUMNS = 100_000
MAX_ROW_BYTES = 10_000_000
REMEDY = "Save only the rows and columns that the model needs."


def most_bytes(kind: str) -> int:
    return {"workbook": MAX_WORKBOOK_BYTES, "R": MAX_R_BYTES}.get(kind, MAX_BYTES)


def check_size(count: int, most: int, unit: str) -> None:
    if count > most:
        raise DataError(f"it has {count:,} {unit}, and the limit is {most:,}. {REMEDY}")
