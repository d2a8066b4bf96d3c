"""Implements `--rerun-failed`, which makes sections from the failures in a report.

A report may come from anybody, so any setting in it that could run a program needs the user's
consent.
"""

import os
import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import backend_class
from shmemtest.backends.variables import check_variable, in_effect
from shmemtest.cli import arguments
from shmemtest.cli.arguments import Given
from shmemtest.cli.clearing import Failures, Rerunner, failed
from shmemtest.cli.gate import Gate
from shmemtest.config.sections import MatrixCell, Section
from shmemtest.config.settings import SETTINGS
from shmemtest.errors import BadInput, Exit, Unavailable
from shmemtest.execute.options import RunOptions
from shmemtest.redaction import SECRET
from shmemtest.report.reading import read_report
from shmemtest.results.records import Report, Result
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.factory import load_files, parse_case, testers
from shmemtest.suite.files import is_file
from shmemtest.suite.selection import Selection

_CHOOSERS = ("level", "pes", "dtype", "size", "workgroups", "threads", "suite")


def rerun_failed(given: Given) -> Exit:
    path: Path = given["rerun_failed"]
    options = arguments.run_options_from(given)
    chosen = not arguments.typed_parameters().keys().isdisjoint(_CHOOSERS)
    if chosen or given["axes"] or not all(map(is_file, given["selectors"])):
        raise BadInput("--rerun-failed takes its cases from the report, so select none")
    load_files(given["selectors"])
    report, gate, setups = read_report(path), Gate(given, [path]), _Setups(given)
    parts = {name: part for name, part in report.parts().items() if failed(part)}
    if not parts:
        early = "" if report.complete else ", though its run is incomplete"
        raise Unavailable(f"nothing to rerun: no case failed in {path}{early}")
    known, allowed = gate.expectations, given["allow_unavailable"]
    sections = {}
    try:
        chosen_setups = [setups.of(part) for part in parts.values()]
        setups.require_consent()
        for (name, part), (backend, settings, listen) in zip(
            parts.items(), chosen_setups, strict=True
        ):
            title = name if name and backend == part.environment.get("backend") else backend
            for seed, failures in _by_seed(part).items():
                own = replace(_options(part.environment, options), seed=seed, listen=listen)
                ids = [parse_case(each).id for each in failures.ids(failures.results)]
                if not ids:
                    raise Unavailable(f"nothing to rerun: {path} holds no case of the launch")
                cells = [MatrixCell(Selection(ids))]
                sections[Section(title, backend, settings, own, known, allowed, cells)] = failures
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return Rerunner(sections, gate, given, report).run()


def _by_seed(part: Report) -> dict[int, Failures]:
    typed = arguments.typed_parameters().get("seed")
    results: defaultdict[int, list[Result]] = defaultdict(list)
    for result in failed(part):
        seeds = (typed, result.seed, part.environment.get("seed"), RunOptions.seed)
        results[next(seed for seed in seeds if type(seed) is int)].append(result)
    return {seed: Failures(part, each) for seed, each in results.items()}


def _options(facts: dict[str, Any], options: RunOptions) -> RunOptions:
    """Takes the timeout and the iterations from the report, unless the user gave them."""
    typed, recorded = arguments.typed_parameters(), {}
    for name in ("timeout", "iterations"):
        if name not in typed and (value := facts.get(name)) is not None:
            try:
                recorded[name] = SETTINGS[name].kind.convert(repr(value), None, None)
            except click.BadParameter as error:
                raise BadInput(f"environment.{name}: {error.message}") from None
    bench = options.bench or facts.get("bench") is True
    return replace(options, **recorded, bench=bench, skip_oversized=True)


class _Setups:
    """Rebuilds the settings of a report's setups. The user's options replace recorded ones."""

    def __init__(self, given: Given) -> None:
        self._own = arguments.settings_from(given)
        self._backend = arguments.typed_parameters().get("backend")
        self._listen = given["listen"]
        self._trusted = given["trust_report"]
        self._borrowed: dict[str, None] = {}  # the report's settings that can run a program
        self._files: list[str] = []

    def require_consent(self) -> None:
        """Must be called before any settings that `of` returned are used."""
        self._insist()
        load_files(self._files)

    def _insist(self) -> None:
        if self._borrowed and not self._trusted:
            raise BadInput(
                "its failures need these, which can run any program:\n"
                + "".join(f"  {words}\n" for words in self._borrowed)
                + "Add --trust-report to use them, or give your own in their place."
            )

    def of(self, part: Report) -> tuple[str, Settings, str | None]:
        """Returns the backend, its settings, and the address to listen on."""
        facts = part.environment
        if not isinstance(files := facts.get("tester_files", {}), dict):
            raise BadInput("environment.tester_files must be an object")
        ids = Failures(part, failed(part)).ids(failed(part), in_company=True)
        for name in files.keys() & {CaseId.split(each).tester for each in ids}:
            if not (name in testers() and testers()[name].file):
                self._files.append(str(files[name]))
                self._borrow(str(files[name]))
        if not self._backend and str(facts.get("backend")).endswith(".py"):
            self._borrow("--backend", facts["backend"])
            self._insist()  # now, since to learn its options is to run the file
        backend, own = backend_class(self._backend or facts.get("backend", "")), self._own
        if backend.name != facts.get("backend"):
            return backend.name, own, self._listen
        options = {key: str(value) for key, value in facts.get("options", {}).items()}
        for key, value in options.items():
            if key not in own.options and key not in backend.harmless_options:
                self._borrow("--option", f"{key}={value}")
        launcher = facts.get("launcher", "")
        if not facts.get("own_launcher", "{pes}" in launcher):
            launcher = ""  # it was the backend's default, which may differ on this machine
        settings = Settings(
            options | dict(own.options),
            self._command("--launcher", own.launcher, launcher),
            self._command("--wrap", own.wrap, str(facts.get("wrap") or "")),
            self._variables(facts) | dict(own.env),
        )
        listen = self._command("--listen", self._listen, str(facts.get("listen") or ""))
        return backend.name, settings, listen

    def _command(self, flag: str, own: str | None, recorded: str) -> str | None:
        if own is None and recorded:
            self._borrow(flag, recorded)
            return recorded
        return own or None

    def _variables(self, facts: dict[str, Any]) -> dict[str, str]:
        variables = {}
        for name, value in in_effect(facts).items():
            inherited = name not in facts.get("env", {})
            if name in self._own.env or (inherited and value in (SECRET, os.environ.get(name))):
                continue
            check_variable(name, value)
            if value == SECRET:
                raise BadInput(f"it does not hold the value of {name}; give it with --env")
            variables[name] = value
            self._borrow("--env", f"{name}={value}")
        return variables

    def _borrow(self, *words: str) -> None:
        if SECRET in words[-1]:
            raise BadInput(f"it does not hold the secret in {shlex.join(words)}; give that option")
        if "\0" in (text := shlex.join(words)):
            raise BadInput(f"{text} is not text")
        self._borrowed[text.replace("\n", "\\n")] = None
