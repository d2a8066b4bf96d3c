"""The tester whose cases are random programs, and the candidates for shrinking such a case."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement, groupby
from typing import Any

from shmemtest.api import DEVICE_LEVELS, Axes, Axis, Case, Plan, Tester
from shmemtest.errors import BadInput, Unsupported, unknown
from shmemtest.fuzz.program import (
    FEATURES,
    GROUP_NUMBERS,
    LIVE,
    OF_BLOCKS,
    PLAINER,
    PROGRAM_NUMBERS,
    Operation,
    following,
    reduced,
)
from shmemtest.fuzz.random_source import RandomSource
from shmemtest.plan.launch import Launch
from shmemtest.plan.patterns import derive
from shmemtest.suite.axes import AMID

GENERATION = 2
"""The generator's version, `gen` in a case id. Raise it whenever an id would name another program.

Only the current generator exists, so ids of any other are refused.
"""
MAX_GROUPS, LONGEST_SERIES, _UNLIMITED = 8, 10, 1 << 30
_SHARES = (0.35, 0.5, 0.65)  # a random part keeps about such a share of a program
_SCATTERED = 24  # so many random parts are tried with each share
_RUN = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")
_PROGRAM = re.compile(r"[0-9]{1,18}")


def spelt(numbers: Iterable[int]) -> str:
    """Writes numbers as the axis `only` takes them, such as 3+7-12."""
    runs = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return "+".join(f"{s[0]}-{s[-1]}" if s[1:] else str(s[0]) for s in spans)


def _numbers(text: str) -> set[int]:
    runs = [_RUN.fullmatch(part) for part in text.split("+")]
    numbers = {n for run in runs if run for n in range(int(run[1]), int(run[2] or run[1]) + 1)}
    if not (all(runs) and numbers):
        raise BadInput(f"only takes numbers of operations, such as 3+7-12, not {text!r}")
    return numbers


def _named(words: set[str]) -> str:
    return "+".join(word for word in PLAINER if word in words)


class _Generation(Axis):
    def parse(self, name: str, text: str) -> Any:
        if text.strip() != str(GENERATION):
            raise BadInput(
                f"this shmemtest has only the programs of gen={GENERATION}, not of gen={text}; "
                "run that id with the release that made it, or draw new programs with "
                "`shmemtest fuzz`"
            )
        return GENERATION


class _Numbers(Axis):
    def parse(self, name: str, text: str) -> Any:
        text = text.strip().lower()
        return text if text == self.default else spelt(_numbers(text))


class _Programs(Axis):
    def parse(self, name: str, text: str) -> Any:
        text = text.strip().lower()
        if text == self.default:
            return text
        words = text.split("+")
        if len(words) >= LONGEST_SERIES or not all(map(_PROGRAM.fullmatch, words)):
            raise BadInput(
                f"{name} takes up to {LONGEST_SERIES - 1} numbers of programs, such as 12+345, "
                f"not {text!r}"
            )
        return "+".join(str(int(word)) for word in words)


class _Names(Axis):
    def parse(self, name: str, text: str) -> Any:
        words = set(text.strip().lower().split("+")) - {self.default}
        for word in words.difference(PLAINER):
            raise unknown(name, word, PLAINER)
        return _named(words) or self.default


class Fuzz(Tester):
    """A random legal program leaves and fetches what it would if its operations ran in turn."""

    name = "fuzz"
    subjects = ("*",)
    generated = True
    axes = Axes(
        gen=_Generation(
            (GENERATION,),
            low=GENERATION,
            high=GENERATION,
            shown=True,
            meaning="the generator's version",
        ),
        program=Axis(
            (0,), high=(1 << 63) - 1, shown=True, meaning="the number that determines the program"
        ),
        then=_Programs(
            ("none",), meaning="programs that follow it, and find its objects still alive"
        ),
        programs=Axis(
            (1,),
            low=1,
            high=MAX_GROUPS,
            meaning="host threads or workgroups on each PE, each with its own program",
        ),
        only=_Numbers(("all",), meaning="the numbers of the operations that are kept"),
        most=Axis(
            (_UNLIMITED,), low=1, high=_UNLIMITED, meaning="a bound on each operation's elements"
        ),
        most_rounds=Axis(
            (_UNLIMITED,), low=1, high=_UNLIMITED, meaning="a bound on each operation's rounds"
        ),
        plain=_Names(("none",), meaning="what is taken out of all operations"),
        late=Axis((-1,), low=-1, meaning="a PE that starts late, busy in the library; -1 for none"),
    )

    def objection(self, case: Case) -> str | None:
        if case.level == "stream" and case.programs > 1:
            return "a stream runs one program"
        if case.then != "none" and case.programs > 1:
            return "only a single thread or workgroup runs a series of programs"
        return super().objection(case)

    def _smaller(self, case: Case, halving: bool) -> Iterable[Case]:
        return smaller(case, halving=halving)

    def build(self, plan: Plan, case: Case) -> None:
        from shmemtest.fuzz.collectives import Lowering
        from shmemtest.fuzz.storage import Storage  # imported here, since few runs need them
        from shmemtest.fuzz.writer import Writer

        if case.level in DEVICE_LEVELS:
            groups = plan.kernel(case.programs, case.threads)
        else:
            groups = plan.host_threads(case.programs) if case.programs > 1 else plan.groups()
        ops, key = operations(case), derive(plan._key, case.program)
        plain = case.plain.split("+")
        for group in groups:
            own = [op for op in ops if op.group == group.number]
            if own and case.late >= 0:
                gets = 1000 if plan.contract.max_steps or case.level == "stream" else 20_000
                own.insert(0, Operation(0, "late", "poll", case.late, case.late + 1, rounds=gets))
            for part in _by_program(own) if LIVE in plain else [own]:
                writer = Writer(group, alone=len(groups) == 1)
                storage = Storage(writer, part, key, checks_blocks="check" not in plain)
                Lowering(writer, storage).write(part)
        if not plan._data.checked_rules() - {"API-1"}:
            raise Unsupported("the library has none of this program's calls")


def _by_program(ops: list[Operation]) -> list[list[Operation]]:
    return [list(own) for _, own in groupby(ops, lambda op: op.number // PROGRAM_NUMBERS)]


def operations(case: Case) -> list[Operation]:
    """Returns the case's program, without what its axes `only`, `most` and `plain` take out."""
    from shmemtest.fuzz.generator import generate

    ops: Sequence[Operation] = generate(case.program, case.programs)
    for position, program in enumerate(series(case)[1:], 1):
        ops = (*ops, *following(generate(program, 1), position))
    if case.only != "all":
        kept = _numbers(case.only)
        ops = [op for op in ops if op.number in kept]
    if (case.most, case.most_rounds, case.plain) == (_UNLIMITED, _UNLIMITED, "none"):
        return list(ops)
    return reduced(ops, case.most, case.most_rounds, case.plain.split("+"))


def series(case: Case) -> list[int]:
    """Returns the numbers of the programs that the case runs one after the other."""
    return [case.program, *(() if case.then == "none" else map(int, case.then.split("+")))]


def joined(cases: Sequence[Case]) -> Case:
    """Returns a case that runs what these do, in turn. Its other axes are those of the last."""
    members = [member for case in cases for member in apart(case)]
    first, *rest = (member.program for member in members)
    kept = (
        op.number + position * PROGRAM_NUMBERS
        for position, member in enumerate(members)
        for op in operations(member)
    )
    only = "all" if all(member.only == "all" for member in members) else spelt(kept)
    return cases[-1].changed(program=first, then="+".join(map(str, rest)) or "none", only=only)


def as_in_a_launch(cases: Sequence[Case]) -> Case:
    """Joins the cases so that no object outlives its program."""
    case = joined(cases)
    return case.changed(plain=_named({*case.plain.split("+"), LIVE}))


def apart(case: Case) -> list[Case]:
    """Returns a case for each program of a series that has operations left."""
    programs = series(case)
    if case.only == "all":
        return [case.changed(program=program, then="none") for program in programs]
    kept: dict[int, list[int]] = {}
    for number in sorted(_numbers(case.only)):
        kept.setdefault(number // PROGRAM_NUMBERS, []).append(number % PROGRAM_NUMBERS)
    return [
        case.changed(program=program, then="none", only=spelt(kept[position]))
        for position, program in enumerate(programs)
        if position in kept
    ]


def smaller(case: Case, *, halving: bool = False) -> Iterator[Case]:
    """Yields the program's parts, smallest first; then it with fewer PEs, bytes or features.

    With `halving`, parts of half the program or more come before the smaller ones.
    """
    ops = operations(case)
    if case.amid != AMID.default:
        yield case.changed(amid=AMID.default)
    if case.then != "none" and (members := apart(case)):
        yield from members
        for place in range(len(members)) if len(members) > 2 else ():
            yield joined(members[:place] + members[place + 1 :])
        if 1 < len(members) < len(series(case)):
            yield joined(members)
    for part in sorted(_parts(ops), key=lambda p: (halving and len(p) < len(ops) // 2, len(p))):
        programs = min(case.programs, max(part) // GROUP_NUMBERS + 1)
        yield case.changed(only=spelt(part), programs=programs)
    plain = set(case.plain.split("+")) - {"none"}
    options: list[list[dict[str, Any]]] = [
        [{"pes": pes} for pes in range(1, case.pes)],
        [{"most": n} for n in _below(max((op.elements for op in ops), default=0))],
        [{"most_rounds": n} for n in _below(max((op.rounds for op in ops), default=0))],
    ]
    options.append([{"plain": _named(plain | new)} for new in _spare(case, ops, plain)])
    for name, usual in Launch()._asdict().items():
        options.append([{name: usual}] if getattr(case.launch, name) != usual else [])
    plainest = {name: value for each in options if each for name, value in each[0].items()}
    for pes in dict.fromkeys((1, 2, 3, case.pes)):
        if pes <= case.pes and (leap := case.changed(**plainest | {"pes": pes})).id != case.id:
            yield leap
    yield from (case.changed(**change) for each in reversed(options) for change in each)


def _spare(case: Case, ops: list[Operation], plain: set[str]) -> list[set[str]]:
    """Returns the sets of words that `plain` could yet take: several at once, and then each."""

    def matters(word: str) -> bool:
        return operations(case.changed(plain=_named(plain | {word}))) != ops

    features, of_blocks = list(filter(matters, FEATURES)), []
    spaces = {place.variable.space for op in ops for place in op.places}
    if "block" in spaces and case.level == "host" and case.programs == 1:  # else, no malloc
        of_blocks = [w for w in OF_BLOCKS if matters(w) or (w == "check" and w not in plain)]
    at_once = [set(features), set(of_blocks) - {"dest"}, set(of_blocks) - {"source", "dest"}]
    return [each for each in at_once if len(each) > 1] + [{w} for w in features + of_blocks]


def _below(number: int) -> list[int]:
    edges = {(1 << bit) + extra for bit in range(number.bit_length()) for extra in (0, 1)}
    return sorted(each for each in {*range(1, 9), *edges} if each < number)


def _parts(ops: Sequence[Operation]) -> list[list[int]]:
    """Returns the subsets of the operations that are worth a try, by their numbers."""
    numbers, count = [op.number for op in ops], len(ops)
    parts = [[number] for number in numbers]
    by_variable: dict[int, list[int]] = {}
    for op in ops:
        for variable in {place.variable.number for place in op.places}:
            by_variable.setdefault(variable, []).append(op.number)
    parts += by_variable.values()
    # What a failure needs may lie far apart. Runs of neighbours then go a few at a time, and each
    # success costs launches, while a part that passes costs next to nothing.
    kinds = dict.fromkeys(op.kind for op in ops)
    for pair in combinations_with_replacement(kinds, 2):
        parts.append([op.number for op in ops if op.kind in pair])
        parts.append([op.number for op in ops if op.kind not in pair])
    rng = RandomSource(spelt(numbers))
    for share in _SHARES * _SCATTERED:
        parts.append([number for number in numbers if rng.chance(share)])
    for length in sorted({2, 4, 8, 16, 32, 64, 128, max(2, (count + 1) // 2)}):
        for start in range(0, count, length // 2):
            parts.append(numbers[start : start + length])
            parts.append(numbers[:start] + numbers[start + length // 2 :])
    parts += (numbers[:place] + numbers[place + 1 :] for place in range(count))
    return [list(p) for p in dict.fromkeys(map(tuple, parts)) if 0 < len(p) < count]
