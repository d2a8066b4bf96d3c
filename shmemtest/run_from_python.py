"""Runs a selection from Python."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from shmemtest.errors import Exit


class CaseResult(NamedTuple):
    id: str
    status: str
    message: str
    rerun: str
    """For a failure or an error: the command that runs it again."""
    record: dict[str, Any]
    """All that a JSON report says of it."""


def run(*arguments: str | int | os.PathLike[str]) -> list[CaseResult]:
    """Does what `shmemtest run` does with these arguments, in a process of its own and silently.

    Raises ValueError if they, or a file that they name, are wrong; and RuntimeError if the run
    cannot be made or does not come to its end.
    """
    import tempfile  # every worker imports this module, and none needs that

    words = [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in arguments]
    if any(word.partition("=")[0] == "--json" for word in words):
        raise ValueError("run() takes no --json: it returns what that would write")
    with tempfile.TemporaryDirectory(prefix="shmemtest-") as folder:
        path = Path(folder, "report.json")
        command = [sys.executable, "-P", "-m", "shmemtest", "run", "--json", str(path), *words]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace"
        ) as process:
            try:
                complaint = process.communicate()[1].strip()
            except BaseException:  # such as a test's timeout; a kill would leave the PEs no time
                process.terminate()
                process.communicate()
                raise
        report = json.loads(path.read_bytes()) if path.exists() else {}
    if process.returncode == Exit.BAD_INPUT:
        raise ValueError(complaint)
    if not report.get("complete"):
        raise RuntimeError(complaint or f"shmemtest ended early, with status {process.returncode}")
    return [
        CaseResult(each["id"], each["status"], each["message"], each.get("rerun", ""), each)
        for each in report["results"]
    ]
