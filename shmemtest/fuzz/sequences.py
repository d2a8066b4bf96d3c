"""Names the short histories in a program, so that a run can count them and seek new ones."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from shmemtest.fuzz.program import GETS, TEAM_CONTEXT, Operation, Place

_EVENTS, _CHANGES = 4, 3  # so many in a row make one lifetime, or one sequence of changes
_ONE_SIDED = ("move", "burst", "atomic")
_ON_TEAMS = ("collective", "meet", "ask")
_Event = tuple[tuple[object, ...], object, str]
"""The kind of an object and whose it is; the object; and `use` or `release`."""


def sequences(ops: Iterable[Operation], pes: int, families: Collection[str]) -> set[str]:
    """Returns what the operations reach on `pes` PEs, if only these families are called."""
    made = [op for op in ops if _is_made(op, families)]
    if "ctx_create" not in families:
        made = [op._replace(ctx=0) if op.ctx else op for op in made]
    events = (event for op in made for event in _events(op, pes, families))
    return {*_lifetimes(events), *_changes(made, pes), *_neighbours(made, pes), *_loops(made)}


class Novelty:
    """Counts the programs that have had each sequence, and picks those with rare ones."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def choose(self, candidates: Sequence[set[str]]) -> int:
        """Returns the place of the one that brings the most, and counts it."""
        worth = [sum(1 / (1 + self._counts[name]) ** 2 for name in each) for each in candidates]
        best = worth.index(max(worth))
        self._counts.update(candidates[best])
        return best


def _is_made(op: Operation, families: Collection[str]) -> bool:
    names = (op.call, f"set_{op.call}", f"team_{op.call}")
    return not op.call or any(name in families for name in names)


def _call(op: Operation) -> str:
    if op.call.endswith("_reduce"):
        return "reduce"
    return "atomic" if op.kind == "atomic" else op.call.replace("signal_nbi", "signal") or op.kind


# Objects of one kind that are made, used and released


def _events(op: Operation, pes: int, families: Collection[str]) -> Iterator[_Event]:
    group, pe = op.group, op.pe % pes
    if op.call == "ctx_destroy":
        yield ("context", group, pe), op.ctx, "release"
    elif 0 < op.ctx < TEAM_CONTEXT and (op.kind in _ONE_SIDED or op.call == "ctx_create"):
        yield ("context", group, pe), op.ctx, "use"
    if "team_split_strided" in families and not op.members.active_set:
        team = op.members.among(pes), op.members.copy
        if op.call == "team_destroy":
            yield ("team", group), team, "release"
        elif team != (range(pes), 0) and (op.kind in _ON_TEAMS or op.call == "team_split_strided"):
            yield ("team", group), team, "use"
    if op.kind in ("lock", "try_lock", "unlock") and op.dest:
        yield ("lock", group), op.dest.start, "release" if op.kind == "unlock" else "use"
    for variable, _ in op.places if "malloc" in families else ():
        if variable.space == "block":
            yield ("block", group), variable, "release" if op.call == "free" else "use"


def _lifetimes(events: Iterable[_Event]) -> Iterator[str]:
    """An object's first use makes it. Later events name it by its age among those alive."""
    living: defaultdict[object, list[object]] = defaultdict(list)
    told: defaultdict[object, list[str]] = defaultdict(list)
    for kind, item, event in events:
        alive, words = living[kind], told[kind]
        if item in alive:
            age = "newest" if item == alive[-1] else "oldest" if item == alive[0] else "middle"
            word = f"{event} {age}"
            if event == "release":
                alive.remove(item)
        elif event == "use":
            alive.append(item)
            word = "make"
        else:
            continue
        if not (word.startswith("use") and words[-1] == word):
            words.append(word)
            if len(words) >= _EVENTS:
                yield f"lifetimes: {kind[0]}: {', '.join(words[-_EVENTS:])}"


# One object that is changed again and again


def _changes(ops: Iterable[Operation], pes: int) -> Iterator[str]:
    told: defaultdict[object, list[str]] = defaultdict(list)
    lengths: dict[Place, int] = {}
    for op in ops:
        if not op.dest:
            continue
        if op.kind == "heap" and op.call == "realloc":
            words = told[op.dest.variable]
            words.append("grow" if op.elements > lengths.get(op.dest, 0) else "shrink")
        elif op.kind in (*_ONE_SIDED, "store", "collective") and op.call != "g":
            is_remote = op.kind in _ONE_SIDED and op.call not in GETS
            words = told[op.dest, (op.peer if is_remote else op.pe) % pes]
            words.append("collective" if op.kind == "collective" else _change(op))
        else:
            words = []
        if op.kind in ("heap", "allocate"):
            lengths[op.dest] = op.elements
        if len(words) >= _CHANGES:
            yield f"changes: {', '.join(words[-_CHANGES:])}"


def _change(op: Operation) -> str:
    if op.kind != "atomic":
        return _call(op)
    name = op.call.removeprefix("atomic_").removesuffix("_nbi").removeprefix("fetch_")
    return {"inc": "add", "and": "bitwise", "or": "bitwise", "xor": "bitwise"}.get(name, name)


# Two calls in a row


def _neighbours(ops: Iterable[Operation], pes: int) -> Iterator[str]:
    lanes: defaultdict[object, list[Operation]] = defaultdict(list)
    for op in ops:
        if op.kind in _ONE_SIDED:
            lanes[op.group, op.pe % pes].append(op)
        elif op.kind == "collective":
            lanes[op.group].append(op)
    for first, second in (pair for lane in lanes.values() for pair in pairwise(lane)):
        places = [
            _relation(before, after, first.length)
            for before, after in zip(_far_and_near(first), _far_and_near(second), strict=True)
        ]
        if places == ["other", "other"]:
            continue
        same_peer = (first.peer - second.peer) % pes == 0
        count = "same" if first.length == second.length else "other"
        call = "same" if first.call == second.call else "other"
        if first.kind == "collective":
            same_team = first.members.among(pes) == second.members.among(pes)
            names, alike = ("dest", "source", "root", "team"), (same_peer, same_team)
        else:
            call = "reverse" if (first.call in GETS) != (second.call in GETS) else call
            names, alike = (
                ("remote", "local", "PE", "context"),
                (same_peer, first.ctx == second.ctx),
            )
        values = (*places, *("same" if each else "other" for each in alike))
        operands = ", ".join(f"{value} {name}" for name, value in zip(names, values, strict=True))
        yield f"neighbours: {_call(first)}: {call} call, {operands}, {count} count"


def _far_and_near(op: Operation) -> tuple[Place | None, Place | None]:
    return (op.source, op.dest) if op.call in GETS else (op.dest, op.source)


def _relation(before: Place | None, after: Place | None, length: int) -> str:
    if not (before and after and before.variable == after.variable):
        return "other"
    return {length: "next", 0: "same"}.get(after.start - before.start, "near")


# Many calls in a loop


def _loops(ops: Iterable[Operation]) -> Iterator[str]:
    for op in ops:
        if op.rounds >= 16 and op.kind != "late":
            least = 1 << (op.rounds.bit_length() - 1 & ~1)
            call = op.call if op.kind == "atomic" else _call(op)
            call = "contended atomic" if op.kind == "contend" else call
            where = " on a context" if op.ctx and op.kind in _ONE_SIDED else ""
            yield f"loops: {call}{where}, {least} or more"
