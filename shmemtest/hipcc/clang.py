"""Finds and runs Debian's clang."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

VERSIONS = (19, 22)
"""The versions of clang that are known to work. The first one that is installed is used."""


class CompileError(Exception):
    """Something that stops the compilation. The message is for the user."""


class ToolFailed(Exception):
    """clang or the linker failed, and has printed why."""


@cache
def version() -> int:
    for candidate in VERSIONS:
        if shutil.which(f"clang++-{candidate}") and shutil.which(f"ld.lld-{candidate}"):
            return candidate
    known = " or ".join(map(str, VERSIONS))
    raise CompileError(
        f"needs clang and lld {known}; on Debian: apt install clang-{VERSIONS[0]} lld-{VERSIONS[0]}"
    )


def run(tool: str, *arguments: str | Path) -> None:
    """Runs `clang`, `clang++` or `ld.lld`, which prints its own diagnostics."""
    if subprocess.run([f"{tool}-{version()}", *arguments]).returncode:
        raise ToolFailed


def full_version() -> str:
    command = [f"clang++-{version()}", "-dumpversion"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def llvm_library() -> str:
    """The LLVM library that this clang itself uses, which therefore reads its bitcode."""
    return f"libLLVM-{version()}.so"
