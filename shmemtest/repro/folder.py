"""Writes the output folder of `repro`, and never replaces a file that another has written."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from shmemtest.errors import BadInput

SIGNATURE = "Written by shmemtest"
_FILES = (
    "README.md",
    "run.sh",
    "local.sh",
    *(f"repro.{suffix}" for suffix in ("c", "cpp", "cu", "hip", "py")),
)


def check_folder(folder: Path) -> None:
    """Refuses a folder that cannot be written, or in which another's file would be lost."""
    for path in (folder / name for name in _FILES):
        if os.path.lexists(path) and not (path.is_file() and _is_ours(path)):
            raise BadInput(f"{path} exists, and shmemtest did not write it; choose another folder")
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror}") from None


def _is_ours(path: Path) -> bool:
    return SIGNATURE.encode() in path.read_bytes()


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "run.sh").chmod(0o755)
