"""Turns the values of options into the objects that the rest of shmemtest takes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import click
from click.core import ParameterSource

from shmemtest.backends.base import Backend, Settings
from shmemtest.backends.registry import open_backend
from shmemtest.backends.variables import assignment, check_variable
from shmemtest.config.sections import run_options
from shmemtest.config.settings import SETTINGS, CellSettings
from shmemtest.errors import BadInput
from shmemtest.execute.options import RunOptions
from shmemtest.redaction import shell_argument
from shmemtest.suite.factory import load_files, parse_level
from shmemtest.suite.selection import Selection
from shmemtest.suite.sizes import parse_sizes

_LONGEST_DAYS = 30
Given = Mapping[str, Any]
"""A command's parameters, as click passes them."""


def _items(texts: Iterable[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",")]


def _pairs(texts: Iterable[str], flag: str) -> Iterable[tuple[str, str]]:
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise BadInput(f"{flag} takes NAME=VALUE, not {text!r}")
        yield key.strip().lower(), value.strip()


def _variable(text: str) -> tuple[str, str]:
    """Parses one --env. Unlike in other pairs, upper case and spaces are kept."""
    name, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"--env takes NAME=VALUE, not {text!r}")
    if not name:  # the value is not shown, as it may be a secret
        raise BadInput("--env takes NAME=VALUE")
    check_variable(name, value)
    return name, value


def parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInput(f"--shard takes I/N with I from 1 to N, not {text!r}")
    return int(found[1]), int(found[2])


def selection_from(given: Given) -> Selection:
    axes = {n: _items(given[n]) for n in ("pes", "dtype", "workgroups", "threads") if given[n]}
    for name, values in _pairs(given["axes"], "--set"):
        axes.setdefault(name, []).extend(_items([values]))
    return Selection(
        selectors=tuple(load_files(given["selectors"])),
        levels=[parse_level(level) for level in _items(given["level"])],
        axes=axes,
        sizes=[size for text in given["size"] for size in parse_sizes(text)],
        suite=given["suite"],
        bench=given.get("bench", False),
        shard=parse_shard(given["shard"]),
        excluded=given["exclude"],
    )


def settings_from(given: Given) -> Settings:
    options = dict(_pairs(given["option"], "--option"))
    env = dict(map(_variable, given.get("env", ())))
    return Settings(options, given.get("launcher"), given.get("wrap"), env)


def backend_from(given: Given) -> Backend:
    return open_backend(given["backend"], settings_from(given))


def parse_tolerance(text: str) -> float:
    """Parses a percentage. A bare number below 1 is refused, as it may be meant as a fraction."""
    found = re.fullmatch(r"\s*([0-9]{0,6}\.?[0-9]{1,9})\s*(%?)\s*", text)
    if not found or (0 < float(found[1]) < 1 and not found[2]):
        raise BadInput(f"--tolerance takes a percentage, such as 20%, not {text!r}")
    return float(found[1]) / 100


def parse_duration(text: str, option: str = "--duration") -> float:
    """Parses a time such as 90s or 1h30m into seconds."""
    units = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
    part = rf"([0-9]{{1,7}}(?:\.[0-9]{{1,6}})?)\s*({'|'.join(sorted(units, reverse=True))})\s*"
    typed = text.strip().lower()
    whole = re.fullmatch(f"(?:{part}){{1,3}}", typed) and re.findall(part, typed)
    if not whole or (whole[1:] and not whole[-1][1]):
        raise BadInput(f"{option} takes a time such as 90s, 10m or 8h, not {text!r}")
    seconds: float = sum(float(number) * units[unit] for number, unit in whole)
    if not 0 < seconds <= _LONGEST_DAYS * units["d"]:
        raise BadInput(f"{option} must be above 0 and at most {_LONGEST_DAYS} days, not {text}")
    return seconds


def typed_parameters() -> dict[str, Any]:
    """Returns the parameters that the user gave, leaving out those at their defaults."""
    context = click.get_current_context()
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }


def command_line() -> str:
    """Returns the running command as text, without its shard and the files that it writes."""
    context, typed = click.get_current_context(), typed_parameters()
    words = ["shmemtest", str(context.info_name)]
    for parameter in context.command.params:
        name = str(parameter.name)
        if name in typed and name != "shard" and not name.endswith("_path"):
            flag = parameter.opts[-1:] if isinstance(parameter, click.Option) else []
            for value in typed[name] if isinstance(typed[name], tuple) else [typed[name]]:
                text = f"{value:g}" if isinstance(value, float) else str(value)
                word = assignment(*_variable(text)) if name == "env" else shell_argument(text)
                words += flag if value is True else [*flag, word]
    return " ".join(words)


def run_options_from(given: Given) -> RunOptions:
    settings = CellSettings(**{name: given[name] for name in SETTINGS if name in given})
    # A case that is too large for this machine is a mistake only if the user chose its size.
    sizes_are_ours = settings.suite == "full" and not given["size"] and not given["axes"]
    return run_options(settings, skip_oversized=sizes_are_ours)
