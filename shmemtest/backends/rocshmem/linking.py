"""What rocSHMEM's static library needs beside it, which depends on how it was built."""

import re
from collections.abc import Iterable
from pathlib import Path

_USUAL = ["-lhsa-runtime64"]
_TARGETS = {  # those that are not simply a library of their name
    "hip": [],  # hipcc's own
    "MPI": [],  # the user's: option libs
    "Threads": ["-pthread"],
    "hsakmt": ["-lhsakmt", "-ldrm", "-ldrm_amdgpu", "-lnuma"],  # an archive as well
}
_FALSE = ("", "0", "FALSE", "OFF", "N", "NO", "IGNORE", "NOTFOUND")


def package_files(root: Path) -> list[Path]:
    return sorted(root.glob("lib*/cmake/rocshmem/*.cmake"))


def needed_libraries(root: Path) -> list[str]:
    """From its CMake package, if it has one."""
    text = "".join(file.read_text(errors="replace") for file in package_files(root))
    found = re.search(r'roc::rocshmem PROPERTIES[^)]*?INTERFACE_LINK_LIBRARIES "([^"]*)"', text)
    if not found:
        return _USUAL
    items = _evaluated(found[1].replace("\\$", "$")).split(";")
    return [flag for item in items if item for flag in _flags(item)]


def library_folders(roots: Iterable[Path]) -> list[Path]:
    """ROCm keeps its own copies of numa and drm apart."""
    folders = (root / lib for root in roots for lib in ("lib", "lib/rocm_sysdeps/lib"))
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def _evaluated(text: str) -> str:
    """CMake's generator expressions, from the innermost out."""
    count = 1
    while count:
        text, count = re.subn(r"\$<([^<>:]*):?([^<>]*)>", lambda m: _value(m[1], m[2]), text)
    return text


def _value(operator: str, operand: str) -> str:
    truths = {
        "BOOL": operand.upper() not in _FALSE and not operand.endswith("-NOTFOUND"),
        "NOT": operand == "0",
        "OR": "1" in operand.split(","),
        "AND": "0" not in operand.split(","),
    }
    if operator in truths:
        return str(int(truths[operator]))
    return operand if operator in ("1", "LINK_ONLY", "INSTALL_INTERFACE") else ""


def _flags(item: str) -> list[str]:
    if item.startswith(("-", "/")):
        return [item]
    package, _, name = item.rpartition("::")
    return _TARGETS.get(package, [f"-l{name}"])
