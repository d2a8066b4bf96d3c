"""Compiles and links a runner: in parallel, cached by content, and around routines that fail."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import platformdirs

from shmemtest.backends.base import Progress
from shmemtest.backends.native.sources import Unit, file_unit
from shmemtest.backends.native.tools import BUILD_SECONDS, Tools, first_error
from shmemtest.backends.wire import routine_number, routine_with_number
from shmemtest.errors import Unavailable
from shmemtest.plan.routines import Routine

Broken = dict[Routine, str]
_UNLINKED = "is declared, but does not link"
_MARKER = re.compile(r"routine-(\d+)")


@dataclass(frozen=True)
class Toolchain:
    identity: str
    """All that decides the output, paths aside: compiler version, flags, the library's headers."""
    compile: Sequence[str]  # followed by: -c SOURCE -o OBJECT
    link: Sequence[str]  # followed by: OBJECTS -o RUNNER, then `libraries`
    headers: Mapping[str, str]
    libraries: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    always_link: bool = False
    """Set where `identity` cannot tell that a static library was rebuilt."""
    ptx_flags: Sequence[str] = ()
    """Flags that make PTX of a unit. The device linker names a missing symbol, not its caller."""


class Built(NamedTuple):
    executable: Path
    broken: Broken


def cache_folder() -> Path:
    folder = os.environ.get("SHMEMTEST_CACHE") or platformdirs.user_cache_dir("shmemtest")
    return Path(folder).absolute()


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:24]


@contextmanager
def workshop() -> Iterator[Path]:
    """A folder in the cache, from which files enter it by rename. It is removed at the end."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        work = tempfile.TemporaryDirectory(
            prefix="building-", dir=cache_folder(), ignore_cleanup_errors=True
        )
    except OSError as error:
        raise Unavailable(
            f"cannot write the build cache {cache_folder()} ({error.strerror}); set SHMEMTEST_CACHE"
        ) from None
    with work as name:
        yield Path(name)


def build(
    toolchain: Toolchain, units: Sequence[Unit], names: Mapping[Routine, str], progress: Progress
) -> Built:
    with workshop() as work:
        return _Builder(toolchain, names, work).build(units, progress)


def probe_facts(toolchain: Toolchain, source: Path, *arguments: str) -> tuple[dict[str, str], str]:
    """Builds and runs a program that prints `key=value` lines. If it fails: none, and why."""
    program = build(toolchain, [file_unit(source)], {}, lambda *_: None).executable
    ran, text = Tools({}).run([program, *arguments])
    return dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE)) if ran else {}, first_error(text)


class _Builder:
    def __init__(self, toolchain: Toolchain, names: Mapping[Routine, str], work: Path) -> None:
        self.toolchain, self.names, self.work, self.cache = toolchain, names, work, work.parent
        self.tools = Tools(toolchain.environment)
        self.key = digest(toolchain.identity, json.dumps(dict(toolchain.headers), sort_keys=True))
        self.broken: Broken = {}
        for name, text in toolchain.headers.items():
            (work / name).write_text(text)

    def build(self, units: Sequence[Unit], progress: Progress) -> Built:
        sources = [text for unit in units for text in (self._source(unit), *unit.flags)]
        key = digest(self.key, *sources)
        index = self.cache / f"{key}.json"
        if index.exists() and not self.toolchain.always_link:
            name, broken = json.loads(index.read_text())
            if (self.cache / name).exists():
                return Built(self.cache / name, _decoded(broken))
        while True:
            objects = self._compile_all(units, progress)
            progress("linking", len(units), len(units))
            files = [*map(str, objects), "-o", "runner"]
            command = [*self.toolchain.link, *files, *self.toolchain.libraries]
            linked, output = self._run(command)
            if linked:
                break
            missing = self._unlinked(units, objects, output) or self._traced(units, objects, output)
            if not missing:
                raise Unavailable(f"the runner does not link: {first_error(output)}")
            self.broken |= missing
        executable = self.cache / f"runner-{digest((self.work / 'runner').read_bytes())}"
        if not executable.exists():
            (self.work / "runner").replace(executable)
        self._publish(index, [executable.name, _encoded(self.broken)])
        return Built(executable, self.broken)

    def _run(self, command: Sequence[str]) -> tuple[bool, str]:
        return self.tools.run(command, self.work, BUILD_SECONDS)

    def _source(self, unit: Unit) -> str:
        return unit.render([routine for routine in unit.routines if routine not in self.broken])

    def _compile_all(self, units: Sequence[Unit], progress: Progress) -> list[Path]:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            try:
                jobs = [pool.submit(self._compile, unit) for unit in units]
                progress("compiling", 0, len(units))
                for done, job in enumerate(as_completed(jobs), 1):
                    job.result()
                    progress("compiling", done, len(units))
            except BaseException:
                self.tools.stop()
                raise
        return [job.result() for job in jobs]

    def _compile(self, unit: Unit) -> Path:
        while True:
            source = self._source(unit)
            target = self.cache / f"{digest(self.key, unit.filename, source, *unit.flags)}.o"
            refusals = target.with_suffix(".refused")
            if refusals.exists():
                self.broken |= _decoded(json.loads(refusals.read_text()))
                continue
            if target.exists():
                return target
            (self.work / unit.filename).write_text(source)
            output_name = f"{unit.filename}.o"
            files = ["-c", unit.filename, "-o", output_name]
            command = [*self.toolchain.compile, *unit.flags, "-I.", *files]
            compiled, output = self._run(command)
            if compiled:
                return (self.work / output_name).replace(target)
            if not (refused := _refused(output)):
                raise Unavailable(f"{unit.filename} does not compile: {first_error(output)}")
            self._publish(refusals, _encoded(refused))

    def _unlinked(self, units: Sequence[Unit], objects: Sequence[Path], output: str) -> Broken:
        # HIP's device linker names no object, but it does name the callers.
        if numbers := re.findall(r"referenced by \S*\(call_(\d+)\(", output):
            return {routine_with_number(int(number)): _UNLINKED for number in numbers}
        lines = [line for line in output.splitlines() if "undefined" in line.lower()]
        symbols = set(re.findall(r"\w+", " ".join(lines)))
        # One name may be a routine on the host and another on the device.
        named = [unit for unit, file in zip(units, objects, strict=True) if file.name in output]
        return {
            routine: _UNLINKED
            for unit in named or units
            for routine in unit.routines
            if routine not in self.broken and self.names[routine].split("::")[-1] in symbols
        }

    def _traced(self, units: Sequence[Unit], objects: Sequence[Path], output: str) -> Broken:
        """The inline routines that call something of the library's own which it does not define."""
        missing: Broken = {}
        for unit, target in zip(units, objects, strict=True):
            symbols = re.findall(rf"reference to '(\w+)' in '.*{target.name}'", output)
            if symbols and self.toolchain.ptx_flags:
                (self.work / unit.filename).write_text(self._source(unit))
                flags = [*unit.flags, *self.toolchain.ptx_flags, "-I.", "-o", "unit.ptx"]
                if self._run([*self.toolchain.compile, *flags, unit.filename])[0]:
                    found = _callers((self.work / "unit.ptx").read_text(), symbols)
                    if found:
                        self._publish(target.with_suffix(".refused"), _encoded(found))
                    missing |= found
        return missing

    def _publish(self, path: Path, record: object) -> None:
        draft = self.work / path.name
        draft.write_text(json.dumps(record))
        draft.replace(path)


def _refused(output: str) -> Broken:
    """An error belongs to the routine that its line, or one of the notes after it, lies in."""
    refused: Broken = {}
    error = ""
    for line in output.splitlines():
        if found := re.search(r"\berror\b[^:]*: (.*)", line):
            error = found[1]
        elif re.search(r"\bwarning\b|In function", line):
            error = ""
        if error and (marker := _MARKER.search(line)):
            refused.setdefault(routine_with_number(int(marker[1])), f"does not compile: {error}")
    return refused


def _callers(ptx: str, symbols: Sequence[str]) -> Broken:
    """The routines from whose functions one of the symbols is reached."""
    definitions = re.findall(r"\.func\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{(.*?)\n\}", ptx, re.DOTALL)
    needs = {symbol: symbol for symbol in symbols}
    while more := {
        function: missing
        for function, body in definitions
        for callee, missing in needs.items()
        if function not in needs and callee in body
    }:
        needs |= more
    return {
        routine_with_number(int(found[1])): f"{_UNLINKED}: no {missing}"
        for function, missing in needs.items()
        if (found := re.search(r"\dcall_(\d+)", function))
    }


def _encoded(broken: Broken) -> dict[str, str]:
    return {str(routine_number(routine)): reason for routine, reason in broken.items()}


def _decoded(record: dict[str, str]) -> Broken:
    return {routine_with_number(int(number)): reason for number, reason in record.items()}
