"""The facts of a call, such as its type, size and memory, as they can be read from a plan.

They are the same whichever tester wrote the call, so a defect's conditions are stated in them.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from math import gcd, prod
from typing import Any, NamedTuple

from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.routines import CONSTANTS, LEVELS, SPELLINGS, Routine
from shmemtest.plan.steps import Block, Call, Deal, Phase, Repeat, Step, Until, When
from shmemtest.plan.surroundings import SURROUNDINGS
from shmemtest.plan.teams import Team

Facts = dict[str, Any]
_YES_OR_NO = ("yes", "no")
_NUMBER = ()
FACTS: dict[str, Collection[str]] = {
    "level": LEVELS,
    "dtype": DTYPES.keys(),
    "spelling": SPELLINGS,
    "memory": ("heap", "static", "mixed"),
    "local": ("heap", "static", "private", "shared"),
    "cmp": CONSTANTS["cmp"],
    "sig_op": CONSTANTS["sig_op"],
    "ctx": ("default", "created", "private", "serialized", "nostore", "invalid"),
    "team": ("world", "copy", "first", "renumbered"),
    "amid": SURROUNDINGS.keys(),
    "peer": ("self", "other"),
    "strides": ("dense", "equal", "unequal"),
    **dict.fromkeys(("in_place", "null_pointer", "tile_start", "polling", "puts"), _YES_OR_NO),
    **dict.fromkeys(("graph", "part_wave", "divergent", "refetch"), _YES_OR_NO),
    **dict.fromkeys(("streams", "block_dimensions", "grid_dimensions"), _NUMBER),
    **dict.fromkeys(("count", "bytes", "align", "pes", "members", "root", "teams"), _NUMBER),
    **dict.fromkeys(("rounds", "threads", "workgroups", "callers"), _NUMBER),
}
"""Each fact with its possible values, the most telling first. `docs/gates.md` explains them.

A call has only those that apply to it, and always its `routine`, `family` and `level`.
"""
_WIDEST_ALIGNMENT = 16
_HUGE = 64 << 30  # stands for any larger size, as of an allocation that is meant to fail
_COMPLETING = ("quiet", "barrier", "barrier_all", "team_barrier")
_DATA = ("dest", "source", "ivar", "ivars", "lock")


class Site(NamedTuple):
    """One step of a plan, and where it stands."""

    step: Step
    pe: int
    phase: Phase
    group: int
    loops: tuple[Block, ...]  # the blocks around it, the outermost first

    @property
    def is_polling(self) -> bool:
        return any(isinstance(loop, Until) for loop in self.loops)


def sites_in(plan: PlanData) -> list[Site]:
    """Every step of the plan. Those of one PE and group come in program order."""

    def within(steps: Iterable[Step], pe: int, phase: Phase, group: int, *loops: Block) -> None:
        for step in steps:
            found.append(Site(step, pe, phase, group, loops))
            if isinstance(step, Block):
                within(step.body, pe, phase, group, *loops, step)

    found: list[Site] = []
    for phase in plan.phases:
        for (pe, group), lane in phase.lanes.items():
            within(lane, pe, phase, group)
    return found


def routine_facts(routine: Routine, name: str) -> Facts:
    """What is known of a call from its routine alone. `name` is the library's for it."""
    facts = {"routine": name, "family": routine.family, "level": routine.level}
    typed = {"dtype": routine.type} if routine.type else {}
    return facts | typed | {"spelling": routine.spelling}


class CallReader:
    """Reads the facts of the calls of one plan."""

    def __init__(self, plan: PlanData) -> None:
        self.plan, self.sites = plan, sites_in(plan)
        self.calls = [(site, site.step) for site in self.sites if isinstance(site.step, Call)]
        self._context_makers: dict[Buffer, Call] = {
            call.args[-1].buffer: call
            for _, call in self.calls
            if call.routine.traits.kinds[-1:] == ("ctx_out",)
        }

    def facts(self, site: Site) -> Facts:
        call = site.step
        assert isinstance(call, Call)
        arguments = _arguments(call)
        facts = routine_facts(call.routine, self.plan.contract.names[call.routine])
        facts["pes"] = self.plan.pes
        if self.plan.amid:
            facts["amid"] = self.plan.amid
        facts |= {name: arguments[name] for name in ("cmp", "sig_op") if name in arguments}
        facts |= _of_data(call, arguments) | _of_size(call, arguments)
        facts |= self._of_partners(site.pe, call, arguments) | _of_caller(site)
        facts |= _of_launch(site, self.plan.contract.wave_size)
        if call.routine.traits.kind in ("ordering", "sync") or call.routine.family == "ctx_destroy":
            facts |= self._of_outstanding(site)
        if site.phase.kind == "kernel" and _fetched_buffer(call):
            facts["refetch"] = self._is_refetch(site)
        if _is_team_collective(call):
            facts["teams"] = self._teams
        return facts

    @cached_property
    def _teams(self) -> int:
        """On how many teams the plan makes collectives and syncs."""
        teams = (call.args[0] for _, call in self.calls if _is_team_collective(call))
        handles = (team.handle if isinstance(team, Team) else team for team in teams)
        return len({(h.buffer, h.offset) if isinstance(h, View) else h for h in handles})

    @cached_property
    def _places(self) -> dict[int, int]:
        return {id(site): place for place, (site, _) in enumerate(self.calls)}

    def _calls_before(self, site: Site) -> Iterator[tuple[Site, Call]]:
        """The earlier calls of the same PE and group, the latest first."""
        for place in reversed(range(self._places[id(site)])):
            earlier, call = self.calls[place]
            if (earlier.pe, earlier.group) != (site.pe, site.group):
                return
            yield earlier, call

    def _is_refetch(self, site: Site) -> bool:
        """Whether the kernel read this buffer before a sync, with no fence or quiet since."""
        assert isinstance(site.step, Call)
        has_synced = False
        for earlier, call in self._calls_before(site):
            family = call.routine.traits
            orders = family.kind == "ordering" or family.verb in _COMPLETING
            if orders or earlier.phase is not site.phase:
                break
            has_synced |= family.kind == "sync"
            if has_synced and _fetched_buffer(call) is _fetched_buffer(site.step):
                return True
        return False

    def _of_outstanding(self, site: Site) -> Facts:
        """For a fence, quiet, barrier or ctx_destroy: what it orders, and the largest size."""
        assert isinstance(site.step, Call)
        spaces, sizes, puts, own = set(), [], False, _created_context(site.step)
        for _, call in self._calls_before(site):
            family = call.routine.traits
            if own and _created_context(call) is not own:
                continue  # it neither adds to this context's operations nor completes them
            if family.verb in _COMPLETING:
                break
            arguments = _arguments(call)
            if "pe" in arguments and (data := _of_data(call, arguments)).get("memory"):
                spaces.add(data["memory"])
                element = DTYPES[call.routine.type].size if call.routine.type else 0
                sizes.append(_of_size(call, arguments).get("bytes", element))
                puts |= family.name == "p" or "put" in family.name
        if not spaces:
            return {}
        memory = "mixed" if len(spaces) > 1 else spaces.pop()
        return {"memory": memory, "bytes": max(sizes), "puts": puts}

    def distinct(self, sites: Iterable[Site]) -> list[Facts]:
        """The facts of these calls, without repeats."""
        return list({tuple(facts.items()): facts for facts in map(self.facts, sites)}.values())

    def _of_partners(self, pe: int, call: Call, arguments: Facts) -> Facts:
        """The context, the team and the PE that the call involves."""
        facts: Facts = {}
        ctx, team = call.ctx or arguments.get("ctx"), arguments.get("team")
        if isinstance(ctx, View):
            maker = self._context_makers.get(ctx.buffer)
            options = maker.args[-2] if maker else "none"
            facts["ctx"] = options if options in FACTS["ctx"] else "created"
            if maker and maker.routine.traits.on_team and team is None:
                team = maker.args[0]
        elif ctx or call.routine.traits.has_ctx:
            facts["ctx"] = ctx or "default"

        world = members = self.plan.world
        if call.routine.traits.on_set:
            first, step = arguments["start"], 1 << arguments["log_stride"]
            team = Team(range(first, first + step * arguments["size"], step), None)
        if team == "world":
            team = Team(world, "world")
        if isinstance(team, Team):
            members = team.members
            if members == world:
                facts["team"] = "copy" if isinstance(team.handle, View) else "world"
            else:
                facts["team"] = "first" if members == world[: len(members)] else "renumbered"
            facts["members"] = len(members)
        if isinstance(target := arguments.get("pe"), int):
            facts["peer"] = "self" if pe in members and members.index(pe) == target else "other"
        if isinstance(root := arguments.get("root"), int):
            facts["root"] = root
        return facts


def _arguments(call: Call) -> Facts:
    names = (param.name for param in call.routine.traits.params)
    return dict(zip(names, call.args, strict=True))


def _created_context(call: Call) -> Buffer | None:
    """Where the handle of the call's context lies, unless that is a predefined one."""
    ctx = call.args[0] if call.routine.family == "ctx_destroy" else call.ctx
    return ctx.buffer if isinstance(ctx, View) else None


def _fetched_buffer(call: Call) -> Buffer | None:
    """The buffer that a get or a `g` reads."""
    source, family = _arguments(call).get("source"), call.routine.family
    is_get = family == "g" or "get" in family
    return source.buffer if is_get and isinstance(source, View) else None


def _is_team_collective(call: Call) -> bool:
    return call.routine.traits.on_team and call.routine.traits.kind in ("collective", "sync")


def _of_data(call: Call, arguments: Facts) -> Facts:
    """Where the call's data lies, and how."""
    family = call.routine.traits
    operands = {name: arguments[name] for name in _DATA if name in arguments}
    if not operands and "sig_addr" in arguments:
        operands = {"dest": arguments["sig_addr"]}
    if not operands:
        return {"null_pointer": arguments["pointer"] is None} if "pointer" in arguments else {}
    facts: Facts = {"null_pointer": any(view is None for view in operands.values())}
    views = {name: view for name, view in operands.items() if isinstance(view, View)}
    if not views:
        return facts
    spaces = {name: view.buffer.space.replace("cells", "private") for name, view in views.items()}
    if len(views) == 2:
        dest, source = views["dest"], views["source"]
        facts["in_place"] = dest.buffer is source.buffer and dest.offset == source.offset
        if "pe" in arguments:
            facts["local"] = spaces.pop("dest" if "get" in family.name else "source")
        if family.tiled or "dst" in arguments:
            facts["strides"] = "equal" if dest.strides == source.strides else "unequal"
            if dest.contiguous and source.contiguous:
                facts["strides"] = "dense"
        if family.tiled:
            facts["tile_start"] = any(source.start) or any(dest.start)
    facts["memory"] = "mixed" if len(set(spaces.values())) > 1 else spaces.popitem()[1]
    steps = [view.offset * view.dtype.size for view in views.values()]
    steps += [view.index[1] * view.dtype.size for view in views.values() if view.index]
    return facts | {"align": gcd(_WIDEST_ALIGNMENT, *steps)}


def _of_size(call: Call, arguments: Facts) -> Facts:
    family, counts = call.routine.traits, []
    if family.tiled:
        counts = list(map(min, arguments["dest"].shape, arguments["source"].shape))
    elif family.result == "pointer":  # an allocation, whose elements are bytes
        counts = [arguments[name] for name in ("count", "size") if name in arguments]
    else:
        counts = [arguments[name] for name in ("nelems", "bsize", "nblocks") if name in arguments]
    if not counts or not all(isinstance(each, int) for each in counts):
        return {}
    size = DTYPES[call.routine.type].size if call.routine.type else 1
    return {"count": min(prod(counts), _HUGE), "bytes": min(prod(counts) * size, _HUGE)}


def _of_caller(site: Site) -> Facts:
    """How often the call is made in a row, and by how many at once."""
    phase = site.phase
    times = [loop.times for loop in site.loops if isinstance(loop, Repeat | Deal)]
    facts: Facts = {
        "polling": site.is_polling,
        "rounds": prod(each for each in times if isinstance(each, int)),
        "callers": phase.callers,
    }
    if phase.kind == "kernel":
        facts |= {"threads": phase.threads, "workgroups": phase.workgroups}
    return facts


def _of_launch(site: Site, wave_size: int) -> Facts:
    """How the call reaches the GPU. All calls of a phase with a graph may share what it does."""
    assert isinstance(site.step, Call)
    phase = site.phase
    if phase.kind == "stream":
        return {"streams": phase.streams, "graph": bool(phase.graphs)}
    if phase.kind != "kernel":
        return {}
    blocks, level = list(map(type, site.loops)), site.step.routine.level
    is_part = level == "wg" and phase.threads % wave_size != 0
    if level == "wave" and Deal not in blocks:  # a deal is only to whole waves
        is_part = (site.group % phase.callers + 1) * wave_size > phase.threads
    return {
        "block_dimensions": _dimensions(*phase.block),
        "grid_dimensions": _dimensions(*phase.grid),
        "part_wave": is_part,
        "divergent": Deal in blocks and When in blocks[blocks.index(Deal) :],
    }


def _dimensions(rows: int, planes: int) -> int:
    return 3 if planes > 1 else 2 if rows > 1 else 1
