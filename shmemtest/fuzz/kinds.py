"""Draws a program's habits, and its operations of the kinds that stand by themselves."""

from collections.abc import Sequence
from typing import NamedTuple

from shmemtest.fuzz.program import (
    BYTES,
    GROUP_NUMBERS,
    TEAM_CONTEXT,
    Handover,
    Members,
    Operation,
    Place,
    Variable,
)
from shmemtest.fuzz.random_source import RandomSource
from shmemtest.plan import dtypes

TYPED = (*dtypes.STANDARD_TYPES, "half")
_TILE_TYPES = tuple(name for name in dtypes.TILE_TYPES if name != "bfloat16")
ATOMICS = {
    **dict.fromkeys(("fetch", "set", "swap"), dtypes.EXTENDED_ATOMIC_TYPES),
    **dict.fromkeys(("compare_swap", "inc", "fetch_inc", "add", "fetch_add"), dtypes.ATOMIC_TYPES),
    **dict.fromkeys(("and", "or", "xor"), dtypes.BITWISE_ATOMIC_TYPES),
    **dict.fromkeys(("fetch_and", "fetch_or", "fetch_xor"), dtypes.BITWISE_ATOMIC_TYPES),
}
REDUCTIONS = ("sum", "prod", "min", "max", "and", "or", "xor")
_KINDS = {
    "transfer": 30, "strided": 8, "single": 8, "signal": 6, "tile": 4, "burst": 8,
    "atomic": 14, "contend": 6, "lock": 5, "collective": 13, "reduce": 14, "heap": 4,
    "lifetimes": 16, "changes": 9, "wear": 3, "backlog": 2,
}  # fmt: skip
_BANDS = {0: 16, **dict.fromkeys(range(5, 15), 6), 15: 4, 16: 4, 17: 3, 18: 3, 19: 2, 20: 2, 21: 1}
"""The weight of each band. Its sizes are near 2**band bytes; those of band 0 are a few elements."""
MOST_BYTES, MOST_EXCHANGED = 4 << 20, 1 << 17
_ANY_PE = 839  # one less than a multiple of each count up to 8
_FETCHING = ("fetch", "swap")
_IN_BURSTS = (
    "p", "put", "put_nbi", "get_nbi", "put_nbi", "get", "put", "get_nbi", "put_signal",
    "put_signal_nbi", "atomic_add", "atomic_inc", "atomic_xor", "atomic_fetch_nbi",
    "atomic_fetch_add_nbi",
)  # fmt: skip
_ON_SIGNALS = ("put_signal", "put_signal_nbi", "signal_op", "signal_add")


class _Written(NamedTuple):
    """Memory that an operation wrote, and which later operations may read or overwrite."""

    place: Place
    elements: int
    owner: int
    by: Operation


def reduced_types(op: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the types that this reduction takes on an active set, and those on a team."""
    if op in ("and", "or", "xor"):
        return dtypes.SET_INTEGER_TYPES, dtypes.BITWISE_REDUCE_TYPES
    more = dtypes.COMPLEX_TYPES if op in ("sum", "prod") else ()
    return (*dtypes.SET_INTEGER_TYPES, "float", "double", "longdouble", *more), (*TYPED, *more)


class Kinds:
    """Draws one group's operations. Each key of `_KINDS` names the method that draws it."""

    def __init__(self, program: int, group: int) -> None:
        swarm = RandomSource(f"swarm {program}")

        def habit(share: float, *strengths: float) -> float:
            """This share of programs has the habit. Returns how often this one follows it."""
            return swarm.pick(strengths) if swarm.chance(share) else 0

        self.kinds = [swarm.weighted(_KINDS) for _ in range(swarm.between(1, 3))]
        if {"lock", "heap", "wear"} & set(
            self.kinds
        ):  # they show only in what other operations see
            self.kinds.append("transfer")
        self.length, self.band = swarm.between(6, 48), swarm.weighted(_BANDS)
        self.favourite = swarm.between(0, 1 << 20) if swarm.chance(0.35) else None
        self.untyped, self.related = habit(0.4, 0.3, 1), habit(0.75, 0.3, 0.6, 0.9)
        self.static, self.private = habit(0.25, 0.5, 1), habit(0.4, 0.5, 1)
        self.misaligned, self.to_self = habit(0.6, 0.5, 0.9), habit(0.4, 0.2, 0.5)
        self.contexts, self.teams = habit(0.12, 0.5, 0.9), habit(0.65, 0.5, 0.9)
        self.late, self.syncs = habit(0.25, 0.1, 0.3), habit(0.25, 0.1, 0.25)
        self.watched, self.odd_flags = swarm.pick((0.3, 0.6, 0.9)), habit(0.25, 1)
        self.blocks = 0.8 if "heap" in self.kinds else 0
        self.fence = swarm.chance(0.7)
        self.ways = swarm.some(
            ("wait_until",) * 4 + ("test", "counter", "signal_wait_until", "barrier", "sync"), 2
        )
        self.active_pes, self.first = swarm.pick((1, 2, 3, 8)), swarm.between(0, _ANY_PE)
        self.echoes, self.most_alive = habit(0.4, 0.4, 0.9), swarm.between(2, 6)
        has_history = self.echoes or {"lifetimes", "changes"} & set(self.kinds)
        if has_history and swarm.chance(0.5):  # large data would only use up its time
            self.band = swarm.pick((0, 0, 5, 7, 9))
        self.objects = swarm.pick(("block", "block", "context", "context", "team", "team", "lock"))

        self.rng, self.base = RandomSource(f"program {program} {group}"), group * GROUP_NUMBERS
        self.pool = [self.new_members()]
        for _ in range(self.rng.between(0, 3)):
            self.pool.append(self.members_like(self.pool[-1]))
        self.ops: list[Operation] = []
        self.written: list[_Written] = []
        self.unseen: list[_Written] = []
        self.variables = self.nbytes = 0
        self.pinned: dict[str, object] = {}  # fields that every new operation gets for now

    # Draws that all kinds share

    def any_pe(self) -> int:
        return self.first + self.rng.between(0, self.active_pes - 1)

    def peer_of(self, pe: int) -> int:
        if self.rng.chance(self.to_self):
            return pe
        return pe + self.rng.pick((1, 1, 1, 1, -1, self.rng.between(2, 7)))

    def new_members(self) -> Members:
        rng = self.rng
        first, stride = rng.pick((0, 1, 1, 2, 3, 4)), rng.pick((1, 1, 1, 1, 2, 2, 4, 3))
        less, as_set = rng.pick((0, 0, 1, 2)), rng.chance(0.3)
        return Members(first, stride, less, as_set, copy=0 if as_set else rng.between(0, 1))

    def members_like(self, others: Members) -> Members:
        """Returns members that differ from these in just one respect, or else new ones."""
        new, name = self.new_members(), self.rng.pick(("first", "stride", "less", "", "", ""))
        return others._replace(**{name: getattr(new, name)}) if name else new

    def members(self) -> Members:
        some = self.rng.chance(self.teams)
        return self.rng.pick(self.pool) if some else Members(active_set=self.pool[0].active_set)

    def one_of(self, names: Sequence[str]) -> str:
        """Picks a name, mostly the program's favourite if it has one, so that like calls meet."""
        if self.favourite is not None and self.rng.chance(0.85):
            return names[self.favourite % len(names)]
        return self.rng.pick(names)

    def moved_type(self) -> str:
        sized = ("mem",) * 5 + ("bits8", "bits16", "bits32", "bits64", "bits128")
        return self.one_of(sized if self.rng.chance(self.untyped) else TYPED)

    def elements(self, dtype: str, most: int = 2 << 20) -> int:
        rng, size = self.rng, BYTES[dtype]
        if self.band == 0 or rng.chance(0.15):
            return rng.between(1, 18) if rng.chance(0.96) else 0
        nbytes = min(most, 1 << self.band + rng.pick((-1, 0, 0, 0)))
        count = rng.near(max(1, nbytes // size).bit_length() - 1)
        self.nbytes += count * size
        return count

    def fresh(
        self, dtype: str, *, local: bool = False, block: bool = True, **shape: int | str
    ) -> Place:
        """Returns the start of a new variable. A `local` one need not be symmetric."""
        rng, space = self.rng, "heap"
        if local and rng.chance(self.private):
            space = "private"
        elif block and not shape and BYTES[dtype] <= 8 and rng.chance(self.blocks):
            space = "block"
        elif rng.chance(self.static):
            space = "static"
        offset = rng.between(1, 17) if rng.chance(self.misaligned) else 0
        self.variables += 1
        number = 10 * self.base + self.variables
        return Place(Variable(number, dtype, space, offset)._replace(**shape))  # type: ignore[arg-type]

    def add(self, kind: str, call: str = "", **given: object) -> Operation:
        rng, pe = self.rng, self.any_pe()
        handover = Handover(rng.pick(self.ways), self.fence)
        if self.odd_flags:
            space = "static" if rng.chance(self.static) else "heap"
            handover = handover._replace(dtype=rng.pick(dtypes.ATOMIC_TYPES), space=space)
        ctx = rng.pick((1, 1, 2, 2, 3, 3, TEAM_CONTEXT)) if rng.chance(self.contexts) else 0
        op = Operation(self.base + len(self.ops), kind, call, pe, self.peer_of(pe))
        op = op._replace(ctx=ctx, members=self.members(), handover=handover, noise=rng.word())
        self.ops.append(op._replace(**given | self.pinned))  # type: ignore[arg-type]
        return self.ops[-1]

    def wrote(self, op: Operation, owner: int, elements: int | None = None) -> None:
        assert op.dest
        written = _Written(op.dest, op.elements if elements is None else elements, owner, op)
        self.written.append(written)
        if self.rng.chance(self.watched):
            self.unseen.append(written)

    def reuse(self, op: Operation, owner: int) -> None:
        """Sometimes overwrites the operation's source at the first moment that the rules allow."""
        assert op.source
        if op.source.variable.stride == 1 and self.rng.chance(self.watched / 3):
            self.add("store", pe=owner, dest=op.source, elements=op.elements, members=op.members)

    def earlier(self, types: Sequence[str] = ()) -> _Written | None:
        """Sometimes returns contiguous symmetric memory that a recent operation wrote."""
        if not self.rng.chance(self.related):
            return None
        fit = [
            each
            for each in self.written[-6:]
            if (v := each.place.variable).stride == 1 and not v.width and v.space != "private"
            if v.dtype in (types or BYTES) and not v.dtype.startswith("complex")
        ]
        return self.rng.pick((fit[-1], self.rng.pick(fit))) if fit else None

    def around(self, written: _Written, count: int) -> tuple[Place, int]:
        """Returns a place and a count: the same elements, some of them, or their neighbours."""
        rng, (variable, start), length = self.rng, written.place, written.elements
        if rng.chance(0.35):
            return written.place, length
        if rng.chance(0.45) or not length:
            return Place(variable, start + length), count
        skipped = rng.pick((0, length - 1, rng.between(0, length - 1)))
        return Place(variable, start + skipped), min(length - skipped, rng.between(1, 16))

    def watch(self, written: _Written) -> None:
        """Has what was written checked: its owner looks at it, or some PE fetches it."""
        place, count, owner, by = written
        variable = place.variable
        fetchable = variable.space != "private" and variable.stride == 1 and not variable.width
        if fetchable and not variable.dtype.startswith("complex") and self.rng.chance(0.3):
            dest, pe = self.fresh(variable.dtype, local=True), self.rng.pick((by.pe, owner + 1))
            self.add("move", "get", pe=pe, peer=owner, dest=dest, source=place, elements=count)
        else:
            self.add("look", pe=owner, dest=place, elements=count, members=by.members)

    # The kinds of operation

    def move(self, call: str, types: Sequence[str] = ()) -> None:
        rng, single, puts = self.rng, call in ("p", "g"), call.startswith("p")
        written = self.earlier(types)
        dtype = self.one_of(types) if types else self.moved_type()
        dtype = written.place.variable.dtype if written else dtype
        count, pe = self.elements(dtype), self.any_pe()
        near, far, peer = self.fresh(dtype, local=True), self.fresh(dtype), self.peer_of(pe)
        if written and rng.chance(0.15):  # passed on by whoever holds it
            near, count, pe = written.place, written.elements, written.owner
            peer = self.peer_of(pe)
        elif written:
            far, count = self.around(written, count)
            pe = written.by.pe if rng.chance(0.8) else pe
            peer = written.owner if rng.chance(0.75) else written.owner + 1
            before = written.by.source
            if puts and before and written.by.kind == "move" and rng.chance(0.4):
                onwards = before.start + written.by.elements * rng.between(0, 1)
                if before.variable.stride == 1 and before.variable != far.variable:
                    near = Place(before.variable, onwards)
        dest, source = (far, near) if puts else (near, far)
        count = 1 if single else count
        op = self.add("move", call, pe=pe, peer=peer, dest=dest, source=source, elements=count)
        if call != "g":
            self.wrote(op, op.peer if puts else op.pe)
        if puts and not single:
            self.reuse(op, op.pe)

    def transfer(self) -> None:
        self.move(self.one_of(("put", "put_nbi", "get", "put", "put_nbi", "get_nbi")))

    def single(self) -> None:
        self.move(self.rng.pick(("p", "p", "g")), TYPED)

    def signal(self) -> None:
        self.move(self.one_of(("put_signal", "put_signal_nbi")))

    def stride(self) -> int:
        return self.rng.pick((1, 1, 2, 2, 3, self.rng.between(4, 17)))

    def strided(self) -> None:
        call, dtype = self.rng.pick(("iput", "iget")), self.moved_type().replace("mem", "bits8")
        dest = self.fresh(dtype, local=call == "iget", stride=self.stride())
        source = self.fresh(dtype, local=call == "iput", stride=self.stride())
        count = self.elements(dtype, BYTES[dtype] << 11)
        op = self.add("move", call, dest=dest, source=source, elements=count)
        self.wrote(op, op.peer if call == "iput" else op.pe)
        if call == "iput":
            self.reuse(op, op.pe)

    def tile(self) -> None:
        rng, dtype = self.rng, self.one_of(_TILE_TYPES)
        call = rng.pick(("tile_put", "tile_get", "tile_broadcast", "tile_allgather"))
        width, rows = rng.near(rng.between(0, 6)), rng.near(rng.between(0, 5))
        dest, source = (
            self.fresh(dtype, width=width, layout=rng.pick(("dense", "padded", "column")))
            for _ in range(2)
        )
        kind = "move" if call in ("tile_put", "tile_get") else "collective"
        op = self.add(kind, call, dest=dest, source=source, elements=rows)
        self.wrote(op, op.peer if call == "tile_put" else op.pe)

    def burst(self) -> None:
        """Draws a great many calls in a loop, with nothing that completes them."""
        rng, rounds = self.rng, self.rng.near(self.rng.pick((5, 7, 9, 11, 13, 15, 16, 17)))
        call = self.one_of(_IN_BURSTS)
        if call.startswith("atomic"):
            self.burst_of_atomics(call, rounds)
            return
        dtype = self.one_of(TYPED) if call == "p" else self.moved_type()
        room = max(1, min(1 << 12, (1 << 18) // rounds) // BYTES[dtype])
        width = 1 if call == "p" else rng.between(1, rng.pick((room, min(4, room))))
        dest, source = (self.fresh(dtype, width=width) for _ in range(2))
        op = self.add("burst", call, dest=dest, source=source, rounds=rounds)
        self.nbytes += rounds * max(32, width * BYTES[dtype])
        self.wrote(op, op.peer if call.startswith("p") else op.pe, rounds)

    def burst_of_atomics(self, call: str, rounds: int) -> None:
        name = call.removeprefix("atomic_").removesuffix("_nbi")
        word = self.fresh(self.one_of(ATOMICS[name]), operands="sum")
        op = self.add("atomic", call, dest=word, rounds=rounds)
        self.nbytes += 32 * rounds
        self.wrote(op, op.peer)

    def atomic_call(self) -> tuple[str, str]:
        name = self.rng.pick(tuple(ATOMICS))
        nbi = any(word in name for word in _FETCHING) and self.rng.chance(0.2)
        return name, f"atomic_{name}_nbi" if nbi else f"atomic_{name}"

    def atomic(self) -> None:
        name, call = self.atomic_call()
        if (written := self.earlier(ATOMICS[name])) and written.elements:
            word = self.around(written, 1)[0]
            pe = written.by.pe if self.rng.chance(0.7) else self.any_pe()
            op = self.add("atomic", call, dest=word, pe=pe, peer=written.owner)
        else:
            word = self.fresh(self.one_of(ATOMICS[name]))
            word = Place(word.variable._replace(operands="sum"), self.rng.between(0, 3))
            op = self.add("atomic", call, dest=word)
        self.wrote(op, op.peer)

    def contend(self) -> None:
        name, call = self.atomic_call()
        word = self.fresh(self.one_of(ATOMICS[name]), block=False)
        rounds = self.rng.near(self.rng.pick((3, 6, 8, 9, 10, 11)))
        self.nbytes += rounds * 128
        if self.rng.chance(0.2):
            self.add("contend_signal", self.rng.pick(_ON_SIGNALS), rounds=rounds)
        else:
            self.add("contend", call, dest=word, rounds=rounds)

    def lock(self) -> None:
        """Takes some locks in a row, makes transfers under them, and frees them in any order."""
        rng, pe = self.rng, self.any_pe()
        space = "static" if self.static else "heap"
        locks = Variable(10 * self.base, "long", space)
        held = [Place(locks, number) for number in dict.fromkeys(rng.some(range(4), 3))]
        if rng.chance(0.25):
            call, rounds = rng.pick(("set_lock", "set_lock", "test_lock")), rng.between(2, 40)
            self.add("critical", call, dest=held[0], rounds=rounds)
            return
        for each in held:
            self.add("lock", rng.pick(("set_lock", "set_lock", "test_lock")), pe=pe, dest=each)
        while held:
            lock, dtype = held.pop(rng.between(0, len(held) - 1)), self.moved_type()
            dest, source, count = self.fresh(dtype), self.fresh(dtype), self.elements(dtype)
            call, heir = rng.pick(("put", "put_nbi")), self.peer_of(pe)
            op = self.add("move", call, pe=pe, dest=dest, source=source, elements=count, ctx=0)
            if rng.chance(0.3):
                self.add("try_lock", "test_lock", pe=heir, dest=lock)
            if rng.chance(0.4):
                self.add("unlock", "clear_lock", dest=lock)
            if rng.chance(0.7):
                self.add("lock", "set_lock", pe=heir, dest=lock)
                copy = self.fresh(dtype, local=True)
                self.add(
                    "move", "get", pe=heir, peer=op.peer, dest=copy, source=dest, elements=count
                )

    def add_collective(self, call: str, dest: Place, source: Place, count: int) -> None:
        op = self.add("collective", call, dest=dest, source=source, elements=count)
        self.wrote(op, op.pe)
        if dest != source:
            self.reuse(op, op.pe)

    def collective(self) -> None:
        rng = self.rng
        call = rng.pick(("broadcast", "broadcast", "fcollect", "collect", "alltoall", "alltoalls"))
        dtype = self.one_of(("int", "long") if rng.chance(0.75) else (*TYPED, "mem"))
        count = self.elements(dtype, 1 << 20 if call == "broadcast" else MOST_EXCHANGED)
        if call != "broadcast":
            self.nbytes += 4 * count * BYTES[dtype]
        dest, source = self.fresh(dtype), self.fresh(dtype)
        if call == "alltoalls":
            dest, source = (self.fresh(dtype, stride=self.stride()) for _ in range(2))
            count = min(count, 257)
        elif written := self.earlier([dtype]):
            dest, source = (written.place, source) if rng.chance(0.5) else (dest, written.place)
        self.add_collective(call, dest, source, count)

    def reduce(self) -> None:
        op = self.rng.pick(REDUCTIONS)
        of_sets, of_teams = reduced_types(op)
        dtype = self.one_of(of_sets if self.rng.chance(0.7) else of_teams)
        source, written = self.fresh(dtype, operands=op), self.earlier([dtype])
        dest = written.place if written else self.fresh(dtype)
        count = self.elements(dtype, 1 << 19)
        self.nbytes += 2 * count * BYTES[dtype]
        self.add_collective(
            f"{op}_reduce", source if self.rng.chance(0.25) else dest, source, count
        )

    def sync(self) -> None:
        call = self.rng.pick(("fence", "fence", "quiet", "barrier", "sync", "team_destroy"))
        kind = {"fence": "order", "quiet": "order", "team_destroy": "retire"}.get(call, "meet")
        self.add(kind, call)

    def heap(self) -> None:
        places = (place for op in self.ops for place in op.places)
        blocks = [Place(v) for v, _ in places if v.space == "block"]
        if blocks:
            block, call = self.rng.pick(blocks), self.rng.pick(("free", "free", "realloc"))
            count = self.elements(block.variable.dtype) if call == "realloc" else 1
            self.add("heap", call, dest=block, elements=count)
