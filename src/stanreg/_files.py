"""Writing users' files."""

import os
import secrets
import shutil
from pathlib import Path

from stanreg._errors import ArgumentError
from stanreg._types import PathLike


def write_atomically(path: PathLike, content: bytes | memoryview) -> None:
    """Replace `path` only once the new content is whole, so a failure harms no earlier file."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ArgumentError(f"Cannot write {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".stanreg-{secrets.token_hex(6)}.tmp")
    try:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArgumentError(f"Cannot write {path}: {error.strerror}.") from error


def output_folder(path: PathLike) -> Path:
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"Cannot make the folder {path}: {error.strerror}.") from error
    return folder
