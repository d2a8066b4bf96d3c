"""Compiles and links a runner, in parallel and through the build cache.

A routine that does not compile or link is left out and the build is tried again, so that it fails
only its own cases.
"""

import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends.base import Progress
from shmemtest.backends.native import cache, tools
from shmemtest.backends.native.cache import digest
from shmemtest.backends.native.sources import Unit, file_unit
from shmemtest.backends.native.tools import Tools, first_error
from shmemtest.backends.wire import routine_number, routine_with_number
from shmemtest.errors import Unusable
from shmemtest.plan.routines import Routine

Broken = dict[Routine, str]  # the routines that do not compile or link, each with the reason
_UNLINKED = "is declared, but does not link"
_CALLER = re.compile(r"[Ii]n function [`']call_(\d+)")
_MARKER = re.compile(r"routine-(\d+)")


@dataclass(frozen=True)
class Toolchain:
    """The commands, headers and environment with which to build for one library."""

    identity: str
    """A digest of the compiler's version, the flags and the library's headers: the cache's key."""
    compile: Sequence[str]  # followed by: -c SOURCE -o OBJECT
    link: Sequence[str]  # followed by: OBJECTS -o RUNNER, then `libraries`
    headers: Mapping[str, str]
    libraries: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    always_link: bool = False
    """Link even if a runner is cached, since `identity` misses a rebuilt static library."""
    ptx_flags: Sequence[str] = ()
    """For nvcc: flags that compile a unit to PTX, in which we find a missing symbol's callers."""


class Built(NamedTuple):
    """A runner, and the routines that had to be left out of it."""

    executable: Path
    broken: Broken


def build(
    toolchain: Toolchain, units: Sequence[Unit], names: Mapping[Routine, str], progress: Progress
) -> Built:
    """Build a runner from these units. `names` are the library's names for the routines."""
    with cache.temporary_folder() as work:
        return _Builder(toolchain, names, work).build(units, progress)


def build_probe(toolchain: Toolchain, source: Path) -> Path:
    """Build a program of one source file, and return its path in the cache."""
    return build(toolchain, [file_unit(source)], {}, lambda *_: None).executable


def probe_facts(toolchain: Toolchain, source: Path, *arguments: str) -> tuple[dict[str, str], str]:
    """Build and run a probe. Return the `key=value` lines that it prints, or {} and its error."""
    ran = Tools({}).attempt([build_probe(toolchain, source), *arguments], None, tools.QUERY_SECONDS)
    if ran.status is None or ran.status < 0:  # a hang or crash does not mean "no device"
        raise Unusable(f"the program built from {source.name} {ran.ending}")
    facts = re.findall(r"^(\w+)=(.*)$", ran.output, re.MULTILINE)
    return {} if ran.status else dict(facts), first_error(ran.output)


class _Object(NamedTuple):
    """An object file, and the routines that were not left out of it."""

    path: Path
    routines: list[Routine]


class _Builder:
    def __init__(self, toolchain: Toolchain, names: Mapping[Routine, str], work: Path) -> None:
        self.toolchain, self.names, self.work = toolchain, names, work
        self.tools = Tools(toolchain.environment)
        self.key = digest(toolchain.identity, json.dumps(dict(toolchain.headers), sort_keys=True))
        self.broken: Broken = {}
        for name, text in toolchain.headers.items():
            (work / name).write_text(text)

    def build(self, units: Sequence[Unit], progress: Progress) -> Built:
        sources = [text for unit in units for text in (unit.render(unit.routines), *unit.flags)]
        index = f"{digest(self.key, *sources)}.json"
        known = None if self.toolchain.always_link else cache.record(index)
        if known and (executable := cache.program(known[0])):
            return Built(executable, _decoded(known[1]))
        while True:
            objects = self._compile_all(units, progress)
            progress("linking", len(units), len(units))
            files = [*map(str, objects), "-o", "runner"]
            command = [*self.toolchain.link, *files, *self.toolchain.libraries]
            linked, output = self._run(command)
            if linked:
                break
            missing = self._unlinked(units, objects, output)
            # The device linker names one object, perhaps of kernels that share another's routines.
            named = [unit for unit, made in zip(units, objects, strict=True) if made.name in output]
            suspects = {routine for unit in named for routine in unit.routines}
            for unit in units:
                if unit.device_calls and not suspects.isdisjoint(unit.routines):
                    missing |= self._callers_of_missing(unit, output)
            if missing.keys() <= self.broken.keys():
                raise Unusable(f"the runner does not link: {first_error(output)}")
            self.broken |= missing
        executable = cache.keep_program(self._made("runner"))
        cache.keep_record(index, [executable.name, _encoded(self.broken)], self.work)
        return Built(executable, self.broken)

    def _run(self, command: Sequence[str]) -> tuple[bool, str]:
        return self.tools.run(command, self.work, tools.BUILD_SECONDS)

    def _made(self, name: str) -> Path:
        if not (self.work / name).is_file():
            raise Unusable(f"{self.toolchain.compile[0]} succeeds, but writes no {name}")
        return self.work / name

    def _kept(self, unit: Unit) -> list[Routine]:
        return [routine for routine in unit.routines if routine not in self.broken]

    def _compile_all(self, units: Sequence[Unit], progress: Progress) -> list[Path]:
        objects: dict[Unit, _Object] = {}
        todo = sorted(units, key=lambda unit: -unit.seconds)
        while todo:
            with self.tools.pool() as pool:
                jobs = {pool.submit(self._compile, unit): unit for unit in todo}
                progress("compiling", len(units) - len(todo), len(units))
                for done, job in enumerate(as_completed(jobs), len(units) - len(todo) + 1):
                    objects[jobs[job]] = job.result()
                    progress("compiling", done, len(units))
            # A kernel may call a routine that another unit has since found to be broken.
            todo = [unit for unit in units if objects[unit].routines != self._kept(unit)]
        return [objects[unit].path for unit in units]

    def _compile(self, unit: Unit) -> _Object:
        while True:
            kept = self._kept(unit)
            source = unit.render(kept) if kept or not unit.optional else ""
            key = digest(self.key, unit.filename, source, *unit.flags)
            if refusals := cache.record(f"{key}.refused"):
                self.broken.update(_decoded(refusals))
                continue
            if target := cache.file(f"{key}.o"):
                return _Object(target, kept)
            (self.work / unit.filename).write_text(source)
            output_name = f"{unit.filename}.o"
            compiled, output = self._run_compiler(unit, "-c", unit.filename, "-o", output_name)
            if compiled:
                made = self._made(output_name)
                if not (refused := self._unlinked_on_device(unit, made)):
                    return _Object(cache.keep_file(f"{key}.o", made), kept)
            else:
                refused = _uncompiled(output)
            if unit.optional and refused.keys().isdisjoint(kept):
                refused = dict.fromkeys(kept, f"does not compile: {first_error(output)}")
            if refused.keys().isdisjoint(kept):
                raise Unusable(f"{unit.filename} does not compile: {first_error(output)}")
            cache.keep_record(f"{key}.refused", _encoded(refused), self.work)
            self.broken.update(refused)

    def _run_compiler(self, unit: Unit, *arguments: str) -> tuple[bool, str]:
        return self._run([*self.toolchain.compile, *unit.flags, "-I.", *arguments])

    def _unlinked(self, units: Sequence[Unit], objects: Sequence[Path], output: str) -> Broken:
        """Read from the linker's output which routines the library does not define."""
        # HIP's device linker names no object, but it does name the callers.
        if numbers := re.findall(r"referenced by \S*\(call_(\d+)\(", output):
            return {routine_with_number(int(number)): _UNLINKED for number in numbers}
        # A generic name expands to another symbol, so go by the function that calls it.
        callers = (routine_with_number(int(n)) for n in _CALLER.findall(output))
        known = {routine: _UNLINKED for routine in callers if routine.spelling != "typed"}
        lines = [line for line in output.splitlines() if "undefined" in line.lower()]
        symbols = set(re.findall(r"\w+", " ".join(lines)))
        # One name may be a routine on the host and another on the device.
        named = [unit for unit, file in zip(units, objects, strict=True) if file.name in output]
        return known | {
            routine: _UNLINKED
            for unit in named or units
            for routine in unit.routines
            if routine not in self.broken and self.names[routine].split("::")[-1] in symbols
        }

    def _unlinked_on_device(self, unit: Unit, made: Path) -> Broken:
        """Find the unit's inline device routines that call a symbol which the library lacks.

        The unit is linked by itself, so that it can be built again while others still compile.
        """
        if not (unit.device_calls and self.toolchain.ptx_flags):
            return {}
        files = ["-dlink", "-cubin", made.name, "-o", f"{unit.filename}.cubin"]
        linked, output = self._run([*self.toolchain.link, *files, *self.toolchain.libraries])
        if linked:
            return {}
        if callers := self._callers_of_missing(unit, output):
            return callers
        raise Unusable(f"the runner does not link: {first_error(output)}")

    def _callers_of_missing(self, unit: Unit, output: str) -> Broken:
        """CUDA's device linker names a symbol but not its callers, so we search the unit's PTX."""
        symbols = re.findall(r"reference to '(\w+)'", output)
        ptx = (self.work / unit.filename).with_suffix(".ptx")
        if not (symbols and self.toolchain.ptx_flags):
            return {}
        if not ptx.exists():  # the compiler may have kept it
            (self.work / unit.filename).write_text(unit.render(self._kept(unit)))
            flags = self.toolchain.ptx_flags
            if not self._run_compiler(unit, *flags, unit.filename, "-o", ptx.name)[0]:
                return {}
        text = self._made(ptx.name).read_text()
        ptx.unlink()
        return _callers(text, symbols)


def _uncompiled(output: str) -> Broken:
    errors = errors_by_marker(output, _MARKER).items()
    return {routine_with_number(n): f"does not compile: {error}" for n, error in errors}


def errors_by_marker(output: str, markers: re.Pattern[str]) -> dict[int, str]:
    """Return the first error in each part of a file, by the number in its `#line` marker.

    An error belongs to a part if its own line, or one of the notes after it, names that marker.
    """
    refused: dict[int, str] = {}
    error = ""
    for line in output.splitlines():
        if found := re.search(r"\berror\b[^:]*: (.*)", line):
            error = found[1]
        elif re.search(r"\bwarning\b|In function", line):
            error = ""
        if error and (marker := markers.search(line)):
            refused.setdefault(int(marker[1]), error)
    return refused


def _callers(ptx: str, symbols: Sequence[str]) -> Broken:
    """Return the routines whose PTX calls one of the symbols, directly or through other
    functions."""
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
