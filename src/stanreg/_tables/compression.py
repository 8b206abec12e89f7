"""Compressed streams, unpacked in full and up to a limit."""

import bz2
import errno
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from stanreg._errors import DataError
from stanreg._tables import limits

_BLOCK_BYTES = 2**20
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError)


COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def blocks(file: IO[bytes], suffix: str, most: int) -> Iterator[bytes]:
    """The bytes of a file that is compressed as `suffix` says, or not at all."""
    size, most_swollen = 0, most
    if suffix in COMPRESSIONS:
        packed_size = file.seek(0, os.SEEK_END)
        most_swollen = max(limits.MAX_SWELLING * packed_size, limits.MAX_BYTES_OF_ANY_SWELLING)
        file.seek(0)
    with damage_reported():
        stream = COMPRESSIONS[suffix](file) if suffix in COMPRESSIONS else file
        while block := stream.read(_BLOCK_BYTES):
            if (size := size + len(block)) > most:  # a stream does not state its length
                raise DataError(
                    f"it unpacks to more than {most:,} bytes, which is the limit. {limits.REMEDY}"
                )
            if size > most_swollen:
                raise DataError(
                    f"it unpacks to more than {limits.MAX_SWELLING:,} times its size, which is "
                    "the limit. If it is a table, unpack it first."
                )
            yield block
        if file.read(1):  # of streams in series, bz2 and lzma stop silently at a damaged one
            raise EOFError("something follows the compressed data")


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise DataError("the temporary folder has no room to unpack it.") from None
        raise DataError(
            f"it is damaged, cut short, or not compressed as its name says ({error})."
        ) from None
