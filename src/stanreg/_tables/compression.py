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
from functools import partial
from typing import IO, Any

from stanreg._errors import DataError
from stanreg._tables import limits

_BLOCK_BYTES = 2**20
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError)


def _plain_blocks(file: Any) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK_BYTES), b"")


def _stream_blocks(new_stream: Callable[[], Any], file: IO[bytes]) -> Iterator[bytes]:
    """Streams in series, as parallel tools write them. bz2.open and lzma.open would stop at a
    damaged one without a word."""
    packed = file.read(_BLOCK_BYTES)
    while packed:
        stream = new_stream()
        yield stream.decompress(packed, _BLOCK_BYTES)
        while not stream.eof:
            packed = file.read(_BLOCK_BYTES) if stream.needs_input else b""
            if stream.needs_input and not packed:
                raise EOFError("the compressed data end too soon")
            yield stream.decompress(packed, _BLOCK_BYTES)
        packed = stream.unused_data.lstrip(b"\0") or file.read(_BLOCK_BYTES).lstrip(b"\0")


COMPRESSIONS: dict[str, Callable[[IO[bytes]], Iterator[bytes]]] = {
    ".gz": lambda file: _plain_blocks(gzip.GzipFile(fileobj=file)),
    ".bz2": partial(_stream_blocks, bz2.BZ2Decompressor),
    ".xz": partial(_stream_blocks, lzma.LZMADecompressor),
}


def blocks(file: IO[bytes], suffix: str, most: int) -> Iterator[bytes]:
    """The bytes of a file that is compressed as `suffix` says, or not at all."""
    size, most_swollen = 0, most
    if suffix in COMPRESSIONS:
        packed_size = file.seek(0, os.SEEK_END)
        most_swollen = max(limits.MAX_SWELLING * packed_size, limits.MAX_BYTES_OF_ANY_SWELLING)
        file.seek(0)
    with damage_reported():
        for block in COMPRESSIONS.get(suffix, _plain_blocks)(file):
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
