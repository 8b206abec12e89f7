"""Stata, SPSS and SAS files, which pyreadstat reads in a process of its own."""

import codecs
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from stanreg._errors import DataError, listing, warn
from stanreg._tables.archive import catalog_beside
from stanreg._tables.formats import Sheet, kind_of
from stanreg._tables.variables import DAY, Epoch, StoredColumn

# A date is a number whose display format says so. SAS and SPSS end a format with its width.
_STATA_DATES = {
    r"%-?t?d.*": Epoch("1960-01-01", DAY),
    r"%-?t[cC].*": Epoch("1960-01-01", 0.001),
}
_SPSS_DATES = {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": Epoch("1582-10-14", 1)}
_SAS_DATES = {
    r"(DATE(TIME|AMPM)|DT[A-Z]+|MDYAMPM|EURDFDT|NLDATM[A-Z]*|(B|E|IS)8601(D[NTXZ]|LX))[\d.]*": (
        Epoch("1960-01-01", 1)
    ),
    r"(DATE|(WEEK|WORD)DAT[EX]|MONYY|YYMON|JUL(IAN|DAY)|(B|E|IS)8601DA|EURDF[A-Z]+|NLDATE[A-Z]*"
    r"|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|(YY)?WEEK[UVW]|YEAR|QTRR?|MONTH|MONNAME"
    r"|(WEEK)?DAY|DOWNAME|MINGUO|NENGO|H(EB)?DATE)[\d.]*": Epoch("1960-01-01", DAY),
}
_DATES = {"Stata": _STATA_DATES, "SPSS": _SPSS_DATES, "SAS": _SAS_DATES}


def read_stata_spss_sas(path: Path, sheet: Sheet, encoding: str | None) -> list[StoredColumn]:
    kind = kind_of(path)
    catalog = catalog_beside(path) if kind == "SAS" else None
    frame, about = _parse_in_child(path, catalog, sheet, encoding and codecs.lookup(encoding).name)
    label_sets = {name: about.value_labels.get(s) for name, s in about.variable_to_label.items()}
    # Stata keeps its labels at the end, where an older file can lose them without another trace.
    if kind == "Stata" and (lost := [name for name, labels in label_sets.items() if not labels]):
        warn(f"The file lacks the value labels that it names for {listing(lost)}. Codes are read.")
    return [
        StoredColumn(
            name or "",
            column,
            label_sets.get(name),
            nominal=about.variable_measure.get(name) == "nominal",
            epoch=_epoch(about.original_variable_types.get(name) or "", kind),
        )
        for name, column in frame.items()
    ]


def _epoch(display_format: str, kind: str) -> Epoch | None:
    patterns = _DATES[kind.split()[0]].items()
    return next((found for form, found in patterns if re.fullmatch(form, display_format)), None)


def _parse_in_child(*arguments: object) -> Any:
    """The result of `readstat.parse`. Its C parser crashes on some damaged files."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", "stanreg._tables.readstat"],
        input=pickle.dumps(arguments),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
        check=False,
    )
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DataError(
            "it is damaged, or too large for the memory, and its reader stopped "
            f"({last_words or f'exit status {child.returncode}'})."
        )
    result = pickle.loads(child.stdout)  # which our own code wrote
    if isinstance(result, DataError):
        raise result
    return result
