"""The build cache. Files enter it by rename, so that runs may share it with no lock.

Each is checked against a digest before it is used, and a damaged one counts as absent.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from shmemtest.errors import Unusable

_FORMAT = b"2"  # in every name, so that releases which store things differently share nothing


def cache_folder() -> Path:
    folder = os.environ.get("SHMEMTEST_CACHE") or platformdirs.user_cache_dir("shmemtest")
    return Path(folder).absolute()


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256(_FORMAT)
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:24]


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a temporary folder inside the cache, from which a file can be renamed into it."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix="building-", dir=cache_folder(), ignore_cleanup_errors=True
        ) as name:
            yield Path(name)
    except OSError as error:
        raise Unusable(
            f"cannot write the build cache {cache_folder()} ({error.strerror}); set SHMEMTEST_CACHE"
        ) from None


def record(name: str) -> Any:
    """Return what `keep_record` stored under this name, or None if it is missing or damaged."""
    checksum, _, text = _contents(name).partition(b"\n")
    return json.loads(text) if checksum == digest(name, text).encode() else None


def keep_record(name: str, value: object, work: Path) -> None:
    text = json.dumps(value)
    (work / name).write_text(f"{digest(name, text)}\n{text}")
    _enter(work / name, name)


def file(name: str) -> Path | None:
    """Return the path of what `keep_file` stored, or None if it is missing or damaged."""
    return cache_folder() / name if record(f"{name}.sum") == digest(_contents(name)) else None


def keep_file(name: str, made: Path) -> Path:
    # Another run may be linking its own copy. nvcc reads an object twice, and makes no two alike.
    if kept := file(name):
        return kept
    keep_record(f"{name}.sum", digest(made.read_bytes()), made.parent)
    return _enter(made, name)


def program(name: str) -> Path | None:
    """Return the path of what `keep_program` stored, or None. Its name holds its digest."""
    path = cache_folder() / name
    return path if name == _program_name(_contents(name)) and os.access(path, os.X_OK) else None


def keep_program(made: Path) -> Path:
    name = _program_name(made.read_bytes())
    return program(name) or _enter(made, name)  # another run may be starting the one that is there


def _program_name(contents: bytes) -> str:
    return f"runner-{digest(contents)}"


def _contents(name: str) -> bytes:
    path = cache_folder() / name
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _enter(made: Path, name: str) -> Path:
    path = cache_folder() / name
    shutil.rmtree(path, ignore_errors=True)  # a rename replaces anything but a folder
    return made.replace(path)
