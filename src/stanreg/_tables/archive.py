"""Compressed files and zip archives, unpacked into a temporary folder."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from stanreg._errors import DataError, listing
from stanreg._tables import limits
from stanreg._tables.choice import choose
from stanreg._tables.compression import COMPRESSIONS, blocks, damage_reported
from stanreg._tables.formats import CATALOG, KINDS, OPTIONS, AnyPath, Sheet, catalog_for, kind_of

_OTHER_ARCHIVES = {".tar", ".tgz", ".7z", ".rar", ".zst"}
_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$|desktop\.ini$)")
_NOTES = re.compile(
    r"(?i)(read[\W_]?me|licen[cs]e|citation|code[\W_]?book)(\.\w+)?|(.*[\W_])?meta_?data[\W_].*"
)


@contextmanager
def unpacked(path: Path, sheet: Sheet) -> Iterator[tuple[Path, Sheet]]:
    """The table as a plain file, and what is left of `sheet` for that file to use."""
    if (suffix := _plain_name(path).suffix.lower()) in _OTHER_ARCHIVES:
        raise DataError(f"{suffix} files are not read. Unpack it first, or pack it as .zip.")
    if path.suffix.lower() not in (".zip", *COMPRESSIONS):
        yield path, sheet
        return
    with TemporaryDirectory(prefix="stanreg-") as folder:
        if path.suffix.lower() == ".zip":
            path, sheet = _unzip(path, sheet, Path(folder))
        if path.suffix.lower() in COMPRESSIONS:
            table = Path(folder, "table" + _plain_name(path).suffix)
            with path.open("rb") as packed:
                _save(packed, table, path.suffix.lower())
            if kind_of(table) == "SAS" and (catalog := catalog_beside(_plain_name(path))):
                with catalog.open("rb") as labels:
                    _save(labels, table.with_suffix(CATALOG))
            path = table
        yield path, sheet


def catalog_beside(path: Path) -> Path | None:
    return catalog_for(path, sorted(path.parent.iterdir()))


def _save(packed: IO[bytes], target: Path, compression: str = "") -> None:
    with target.open("wb") as file:
        file.writelines(blocks(packed, compression, limits.most_bytes(kind_of(target))))


def _unzip(path: Path, sheet: Sheet, folder: Path) -> tuple[Path, Sheet]:
    """Save one member under a name of our own, since its name could lead out of the folder."""
    try:
        with path.open("rb") as file, damage_reported(), zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            names = [name for name in names if not _LITTER.search(name)]
            name, sheet = _member(names, sheet)
            member = PurePosixPath(name)
            suffix = _plain_name(member).suffix.lower()
            packing = member.suffix if member.suffix.lower() in COMPRESSIONS else ""
            table = folder / f"member{suffix if suffix in KINDS else '.txt'}{packing}"
            wanted = {table: name}
            by_path = {PurePosixPath(name): name for name in names}
            if suffix == ".sas7bdat" and (catalog := catalog_for(_plain_name(member), by_path)):
                wanted[folder / f"member{CATALOG}"] = by_path[catalog]
            for target, source in wanted.items():
                size, most = archive.getinfo(source).file_size, limits.most_bytes(kind_of(target))
                limits.check_size(size, most, "bytes when unpacked")
                with archive.open(source) as packed:
                    _save(packed, target)
    except RuntimeError as error:  # a password, or a method that zipfile lacks
        raise DataError(f"it cannot be unpacked here ({error}). Unpack it first.") from None
    return table, sheet


def _member(names: list[str], sheet: Sheet) -> tuple[str, Sheet]:
    """The member to read, and the sheet or object within it, as in book.xlsx/2024."""
    for name in names:
        if sheet == name:
            return name, None
        if isinstance(sheet, str) and sheet.startswith(name + "/"):
            return name, sheet.removeprefix(name + "/")
    paths = {name: _plain_name(PurePosixPath(name)) for name in names}
    paths = {name: path for name, path in paths.items() if not _NOTES.fullmatch(path.name)} or paths
    tables = [name for name, path in paths.items() if path.suffix.lower() in KINDS]
    tables = tables or [name for name, path in paths.items() if not path.suffix]
    if not tables:
        raise DataError(
            f"none of its files ({listing(names)}) is named like a table. "
            f'Choose one, as in sheet="{names[0]}" (--sheet "{names[0]}").'
            if names
            else "it holds no files."
        )
    if len(alike := [name for name in tables if PurePosixPath(name).name == sheet]) == 1:
        return alike[0], None
    books = [name for name in tables if "sheet" in OPTIONS[kind_of(paths[name])]]
    if books and len(tables) == 1:
        return books[0], sheet
    try:
        return choose(tables, sheet), None
    except DataError as error:
        within = f' For a table within a file, write "{books[0]}/NAME".' if books else ""
        raise DataError(f"{error}{within}") from None


def _plain_name(path: AnyPath) -> AnyPath:
    """The name without the suffix of a compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
