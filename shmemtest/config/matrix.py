"""Reads a matrix file into sections of cells, and lists the cases of each cell."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import backend_class
from shmemtest.backends.variables import recorded
from shmemtest.config import document
from shmemtest.config.expansion import (
    AXIS,
    ENV,
    EXCLUDED,
    MAX_CELLS,
    OPTION,
    Choice,
    Combination,
    combination,
    expand,
    plain_key,
)
from shmemtest.config.expectations import list_path, read_expectations
from shmemtest.config.sections import MatrixCell, Section, run_options
from shmemtest.config.settings import SETTINGS, CellSettings
from shmemtest.errors import BadInput, Unavailable, unknown
from shmemtest.execute.survey import survey_of
from shmemtest.redaction import SECRET, looks_secret, redacted
from shmemtest.report.limits import Limits
from shmemtest.suite.selection import MAX_CASES, AllExcluded, Selection, selected_testers
from shmemtest.suite.sizes import format_size
from shmemtest.suite.tester import Case

SCHEMA = 1
MAX_BYTES = 32 << 10


def describe(cell: MatrixCell, *, without: Sequence[str] = (), named: str = "") -> str:
    """Writes a cell's values. It omits the keys in `without`, and variables that `named` shows."""

    def shown(choice: Choice) -> str:
        if choice.key.startswith(ENV) and looks_secret(plain_key(choice.key), choice.value):
            return SECRET
        if choice.key == "size":
            return format_size(choice.value).replace(" ", "")
        return str(choice.value).lower() if choice.key == "bench" else str(choice.value)

    return " ".join(
        f"{plain_key(key)}={','.join(map(shown, choices))}"
        for key, choices in cell.choices.items()
        if key not in without and not key.startswith(OPTION)
        if not (key.startswith(ENV) and f" {plain_key(key)}=" in named)
    )


def matrix_path(name: str) -> Path:
    return document.find(name, ".yaml", "matrix")


def read_matrix(name: str, overrides: Mapping[str, Any], given: Settings) -> list[Section]:
    """Reads the matrix with this path or name.

    `overrides`, and the options and variables in `given`, come from the command line. They hold
    in every cell.
    """
    path, read, find = matrix_path(name), cache(read_expectations), cache(list_path)
    top = document.load(path, SCHEMA, ("defaults", "matrix"), MAX_BYTES)
    if "matrix" not in top or not top["matrix"].items:
        raise BadInput(f"{path}:1: the file needs a `matrix` with at least one axis")
    defaults = combination(top["defaults"].mapping()) if "defaults" in top else {}
    combinations: list[Combination] = []
    for block in top["matrix"].items:
        combinations += expand(block, defaults, MAX_CELLS - len(combinations))
    sections: dict[object, Section] = {}
    for choices in combinations:
        values = {key: each[0].value for key, each in choices.items() if key in SETTINGS}
        settings = CellSettings(**{**values, **overrides})
        own = _backend_options(settings.backend, choices, given.options)
        env = {plain_key(k): each[0].value for k, each in choices.items() if k.startswith(ENV)}
        env |= given.env
        limits = Limits(*(getattr(settings, name) for name in Limits._fields))
        # Cells share a section unless they differ in a setting other than these three.
        shared = replace(settings, suite="", min_bandwidth_gb_per_s=None, max_latency_us=None)
        key = (shared, frozenset(own.items()), frozenset(env.items()))
        if key not in sections:
            expectations = None
            if "expect" in overrides:
                expectations = read(overrides["expect"])
            elif settings.expect:
                with choices["expect"][0].source.locating_errors():
                    expectations = read(settings.expect, path.parent)
            sections[key] = Section(
                name=settings.name or _default_name(settings, own, env, given),
                backend=settings.backend,
                settings=Settings(own, settings.launcher, settings.wrap, env),
                options=run_options(settings, skip_oversized=True),
                expectations=expectations,
                allow_unavailable=settings.allow_unavailable,
            )
        sections[key].cells.append(MatrixCell(_selection(choices, settings), limits, choices))
        if "expect" in values:
            with suppress(BadInput):  # one that --expect overrides need not exist
                sections[key].lists.add(find(values["expect"], path.parent))
    _check_axes_are_used(list(sections.values()))
    _check_options_are_used(list(sections.values()), given.options)
    _tell_secrets_apart(list(sections.values()))
    return list(sections.values())


def _backend_options(
    backend: str, choices: Combination, overrides: Mapping[str, str]
) -> dict[str, str]:
    own = {plain_key(key): each[0] for key, each in choices.items() if key.startswith(OPTION)}
    with suppress(Unavailable):
        known = backend_class(backend).options
        for key, choice in own.items():
            if key not in known:
                raise choice.source.error(unknown(f"option of backend {backend}", key, known))
        overrides = {key: value for key, value in overrides.items() if key in known}
    return {key: choice.value for key, choice in own.items()} | dict(overrides)


def _check_options_are_used(sections: list[Section], options: Mapping[str, str]) -> None:
    for key in options:
        if not any(key in section.settings.options for section in sections):
            known = {
                name: None
                for section in sections
                for name in backend_class(section.backend).options
            }
            raise unknown("option of this matrix's backends", key, known)


def _tell_secrets_apart(sections: list[Section]) -> None:
    """Numbers the sections that differ only in secret values, which a report does not show."""
    alike: dict[str, dict[str, int]] = {}
    for section in sections:
        env, name = section.settings.env, redacted(section.name)
        seen = alike.setdefault(f"{name} {recorded(env)}", {})
        number = seen.setdefault(f"{section.name} {sorted(env.items())}", len(seen) + 1)
        section.name = f"{name} #{number}" if number > 1 else name


def _default_name(
    settings: CellSettings, options: dict[str, str], env: dict[str, str], given: Settings
) -> str:
    """Names a section after its own settings alone, so that edits to other cells keep the name."""
    facts = {key: value for key, value in sorted(options.items()) if key not in given.options}
    facts |= {name: value for name, value in recorded(env).items() if name not in given.env}
    for key in ("launcher", "wrap", "seed", "iterations"):
        if getattr(settings, key) != SETTINGS[key].default:
            facts[key] = getattr(settings, key)
    return " ".join((settings.backend, *(f"{key}={value}" for key, value in facts.items())))


@cache
def _axes_of(selectors: tuple[str, ...]) -> frozenset[str]:
    testers = selected_testers(Selection(selectors))
    return frozenset(name for t in testers for level in t.levels for name in t.axes_at(level))


def _selection(choices: Combination, settings: CellSettings) -> Selection:
    """Makes a cell's selection. It leaves out the axes that none of the cell's testers has."""
    values = {key: [choice.value for choice in each] for key, each in choices.items()}
    selectors = tuple(values.get("tester", ()))
    axes = {plain_key(key): each for key, each in values.items() if key.startswith(AXIS)}
    return Selection(
        selectors,
        values.get("level", ()),
        {name: each for name, each in axes.items() if name in _axes_of(selectors)},
        values.get("size", ()),
        settings.suite,
        settings.bench,
        excluded=values.get(EXCLUDED, ()),
    )


def _check_axes_are_used(sections: list[Section]) -> None:
    cells = [cell for section in sections for cell in section.cells]
    used = {name for cell in cells for name in cell.selection.axes}
    for cell in cells:
        for key, choices in cell.choices.items():
            is_untimed = plain_key(key) == "timing" and choices[0].value == "off"
            if key.startswith(AXIS) and plain_key(key) not in used and not is_untimed:
                raise choices[0].source.error(f"no tester here has the axis {plain_key(key)!r}")


def fill_cells(
    sections: Sequence[Section], cases_for: Callable[[Section, Selection], list[Case]]
) -> None:
    """List each cell's cases.

    Some cells of a product have none, as when a tester lacks a level, and those are skipped.
    But a value that gives no case in any of its cells is a mistake, unless they were excluded.
    """
    total, cells = 0, [(section, cell) for section in sections for cell in section.cells]
    for section, cell in cells:
        try:
            cell.cases = cases_for(section, _at_level(cell.selection))
        except BadInput as error:
            cell.skipped, cell.is_excluded = str(error), isinstance(error, AllExcluded)
        if (total := total + len(cell.cases)) > MAX_CASES:
            raise BadInput(f"the matrix has more than {MAX_CASES:,} cases, the limit")
    if all(cell.is_excluded for _, cell in cells):
        raise BadInput(cells[0][1].skipped)
    used = {
        (choice, choice.source.place)
        for _, cell in cells
        for choices in cell.choices.values()
        for choice in choices
        if cell.is_excluded or not cell.skipped
    }
    for _, cell in cells:
        choices = [choice for each in cell.choices.values() for choice in each]
        unused = [choice for choice in choices if (choice, choice.source.place) not in used]
        if unused:
            named = [choice for choice in unused if plain_key(choice.key) in cell.skipped]
            raise (named or unused)[-1].source.error(cell.skipped)
        if any(cell.limits) and cell.cases and not any(case.timed for case in cell.cases):
            limit = next(choice for choice in choices if choice.key in Limits._fields)
            raise limit.source.error(f"nothing is timed in the cell {describe(cell)}")
        if cell.limits.max_pair_slowdown and cell.cases and not _compares_pairs(cell):
            limit = cell.choices["max_pair_slowdown"][0]
            raise limit.source.error(
                f"the cell {describe(cell)} compares no pairs; add `pairs: all`"
            )


def _compares_pairs(cell: MatrixCell) -> bool:
    return "all" in cell.selection.axes.get("pairs", ()) and any(map(survey_of, cell.cases))


def _at_level(selection: Selection) -> Selection:
    """Drops the axes, such as `workgroups`, that the testers have only at other levels."""
    if not selection.levels:
        return selection
    known = {
        name
        for tester in selected_testers(Selection(selection.selectors))
        for level in selection.levels
        for name in tester.axes_at(level)
    }
    return replace(selection, axes={n: v for n, v in selection.axes.items() if n in known})
