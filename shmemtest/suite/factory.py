"""The tester factory: it finds and creates testers by name, and cases by id.

Testers come from the entry points of the group `shmemtest.testers`, ours among them, and from
Python files named on the command line. There is no list to add a new tester to.
"""

import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

from shmemtest.errors import BadInput, Unavailable, unknown
from shmemtest.plan.routines import LEVEL_ALIASES, LEVELS
from shmemtest.plan.sites import SOURCES
from shmemtest.suite import files
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.tester import Case, Tester

_only_modules: list[str] = []  # set in a worker, by `load_only`


@cache
def testers() -> dict[str, Tester]:
    """One instance of every installed tester, by name and in alphabetical order.

    An entry point may name a tester's class, a module, or a package with folders of any depth.
    """
    found: dict[str, Tester] = {}
    for name, load in _sources():
        try:
            classes = list(_defined_in(load()))
        except Exception as error:
            raise Unavailable(f"the testers in {name} do not load: {error!r}") from error
        for cls in classes:
            if type(found.setdefault(cls.name, cls())) is not cls:
                raise Unavailable(f"two installed testers are named {cls.name}")
    return dict(sorted(found.items()))


def _sources() -> list[tuple[str, Callable[[], Any]]]:
    """The name of each place to load testers from, and a function that loads it."""
    if _only_modules:
        return [(name, partial(import_module, name)) for name in _only_modules]
    from importlib.metadata import EntryPoint, entry_points  # slow to import

    fuzz = EntryPoint("fuzz", "shmemtest.fuzz.tester:Fuzz", "shmemtest.testers")
    return [(entry.value, entry.load) for entry in (fuzz, *entry_points(group=fuzz.group))]


def modules_of(chosen: Collection[Tester]) -> list[str]:
    """The modules that a worker must import to run these testers.

    The list is empty, which means all, if any tester is not built in. Such a tester may depend on
    any other.
    """
    if not all(tester.built_in for tester in chosen):
        return []
    return sorted({type(tester).__module__ for tester in chosen})


def load_only(modules: Sequence[str]) -> None:
    """Load only the modules that `modules_of` gave, since loading all would slow every launch."""
    _only_modules[:] = modules
    testers()


def _defined_in(source: Any) -> Iterator[type[Tester]]:
    """The named subclasses of `Tester` in a module, or in a package and all that it contains."""
    if not isinstance(source, ModuleType):
        yield source
        return
    for value in vars(source).values():
        if isinstance(value, type) and issubclass(value, Tester) and "name" in vars(value):
            yield value
    for module in pkgutil.iter_modules(getattr(source, "__path__", ())):
        yield from _defined_in(import_module(f"{source.__name__}.{module.name}"))


def load_sources(sources: Mapping[str, str]) -> None:
    """Add the testers of users' files, given as each file's text by its path.

    Such a tester replaces an installed one of the same name.
    """
    for path, source in sources.items():
        if SOURCES.get(path) == source:
            continue
        for tester in files.defined_in(path, source):
            other = testers().get(tester.name)
            if other and other.file:
                raise BadInput(f"{path}: a tester in {other.file} is already named {tester.name}")
            testers()[tester.name] = tester
        _aliases.cache_clear()


def load_files(selectors: Sequence[str]) -> list[str]:
    """Load the selectors that are files, and return the selectors that remain.

    A file selects all its testers, unless another selector picks among them.
    """
    paths = list(filter(files.is_file, selectors))
    if not paths:
        return list(selectors)
    load_sources({path: files.read(path) for path in paths})
    heads = [CaseId.split(text).tester for text in selectors if text not in paths]
    names = [_aliases().get(_plain(head), head.lower() or "*").partition("/")[0] for head in heads]
    narrowed = {
        tester.file
        for tester in testers().values()
        if tester.file and any(fnmatchcase(tester.name, name) for name in names)
    }
    return [text for text in selectors if text not in narrowed]


def case_from(words: Sequence[str]) -> Case:
    """The one case that a command's arguments name, perhaps beside the file of its tester."""
    load_files(words)
    ids = [word for word in words if not files.is_file(word)]
    if len(ids) != 1:
        raise BadInput(f"name one case id; `shmemtest list {words[0]}` shows some")
    return parse_case(ids[0])


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


@cache
def _aliases() -> dict[str, str]:
    """Maps each accepted name, as `_plain` gives it, to a selector: `wgput` to `put/wg/...`."""
    aliases: dict[str, str] = {}
    for name, tester in testers().items():
        for level in tester.levels:
            aliases[_plain(name + level)] = aliases[_plain(level + name)] = f"{name}/{level}"
    for name, tester in testers().items():
        aliases |= {_plain(alias): f"{name}/{part}" for alias, part in tester.aliases.items()}
    return aliases | {_plain(name): name for name in testers()}


def is_tester_name(name: str) -> bool:
    return _plain(name) in _aliases()


def expand_alias(name: str) -> str:
    """`TileBroadcastWG` becomes `tile_broadcast/wg`. A tester's own name stays as it is."""
    if _plain(name) not in _aliases():
        raise unknown("tester", name, testers())
    return _aliases()[_plain(name)]


def find_tester(name: str) -> Tester:
    if name not in testers():
        raise unknown("tester", name, testers())
    return testers()[name]


def parse_level(text: str) -> str:
    name = text.strip().lower()
    level = LEVEL_ALIASES.get(name, name)
    if level not in LEVELS:
        raise unknown("level", text, (*LEVELS, *LEVEL_ALIASES))
    return level


def parse_case(case_id: str) -> Case:
    """The case with this id, whether or not a suite lists it."""
    written = CaseId.split(case_id)
    if "pes" not in written.values():
        raise BadInput(f"{case_id!r} is not a case id; one looks like put/host/pes=2,count=17")
    name, preset = written.tester, written.preset
    tester, level = find_tester(name), parse_level(written.level)
    if level not in tester.levels:
        raise BadInput(f"{name} has no {level} level; it has {', '.join(tester.levels)}")
    if preset and preset not in tester.presets(level):
        raise unknown(f"named case of {name}", preset, tester.presets(level))
    axes, values = tester.axes_at(level), {}
    for axis, text in written.values().items():
        if axis not in axes:
            raise unknown(f"axis of {name}/{level}", axis, axes)
        values[axis] = axes[axis].parse(axis, text)
    case = Case(tester, level, values, preset)
    if objection := tester.objection(case):
        raise BadInput(f"{case_id}: {objection}")
    return case
