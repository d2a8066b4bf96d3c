"""Draws calls that follow one another at once, alike in some respects and not in others.

That is where a library goes wrong that merges calls, or remembers something of the last one.
"""

from collections.abc import Sequence

from shmemtest.fuzz.kinds import (
    ATOMICS,
    MOST_BYTES,
    MOST_EXCHANGED,
    REDUCTIONS,
    Kinds,
    reduced_types,
)
from shmemtest.fuzz.program import BYTES, GETS, TEAM_CONTEXT, Operation, Place

_RELATIONS = ("same", "same", "same", "next", "next", "next", "beyond", "before", "inside", "fresh")
_TRANSFERS = ("put", "put", "put_nbi", "put_nbi", "get", "get", "get_nbi", "p", "g", "put_signal")
_STRIDED = ("iput", "iget")
_UNSTRIDED_COLLECTIVES = ("broadcast", "fcollect", "collect", "alltoall")


class Echoes(Kinds):
    """An echo is a copy of an operation in which each operand stays, moves on, or is another."""

    def echo_any(self, ops: Sequence[Operation], times: int, *, anchored: bool = False) -> None:
        """Echoes the last of these that can be. If `anchored`, its remote place stays the same."""
        kinds = ("move", "burst", "atomic", "collective")
        run = [op for op in ops if op.kind in kinds and not op.call.startswith("tile")][-1:]
        while 0 < len(run) <= times and self.nbytes < MOST_BYTES:
            op = run[-1] if self.rng.chance(0.75) else self.rng.pick(run)
            if op.kind == "collective":
                run.append(self._echo_collective(op))
            else:
                run.append(self._echo_one_sided(op, anchored=anchored))
            self.nbytes += run[-1].elements * BYTES[op.dtype] + 32 * run[-1].rounds

    def _related_count(self, count: int) -> int:
        others = (max(1, count // 2), max(1, count - 1), count + 1, 2 * count)
        return count if self.rng.chance(0.55) else self.rng.pick(others)

    def _related(self, place: Place, relation: str, length: int, new_length: int) -> Place:
        """Returns a place beside the `length` elements at this one, or in a like variable."""
        variable, start = place
        if relation == "fresh":
            stride = self.stride() if variable.stride > 1 and self.rng.chance(0.5) else None
            self.variables += 1
            number = 10 * self.base + self.variables
            return Place(variable._replace(number=number, stride=stride or variable.stride), 0)
        steps = {
            "same": 0,
            "next": length,
            "beyond": length + self.rng.pick((1, new_length)),
            "before": -new_length,
            "inside": self.rng.between(0, max(0, length - 1)),
        }
        return Place(variable, max(0, start + steps[relation]))

    def _other_call(self, op: Operation) -> str:
        """Returns a call that can take the same operands."""
        if op.rounds > 1 or self.rng.chance(0.6 if op.kind == "move" else 0.5):
            return op.call
        if op.call in _STRIDED:
            return self.rng.pick(_STRIDED)
        if self.rng.chance(0.8 if op.kind == "atomic" else 0.15):
            name, call = self.atomic_call()
            return call if op.dtype in ATOMICS[name] else op.call
        return self.rng.pick(_TRANSFERS)

    def _echo_one_sided(self, op: Operation, *, anchored: bool) -> Operation:
        rng, call = self.rng, self._other_call(op)
        far, near = (op.source, op.dest) if op.call in GETS else (op.dest, op.source)
        assert far
        near = near or self.fresh(op.dtype, local=True)
        is_single = call.startswith("atomic") or call in ("p", "g") or op.kind == "burst"
        count = 1 if is_single else self._related_count(op.elements)
        length = op.rounds if op.kind == "burst" else count
        remote = "same" if anchored else rng.pick(_RELATIONS)
        local = remote if rng.chance(0.4) else rng.pick((*_RELATIONS, "fresh", "fresh"))
        far = self._related(far, remote, op.length, length)
        near = self._related(near, local, op.length, length)
        peer = op.peer if anchored or rng.chance(0.6) else op.peer + rng.pick((1, 1, -1))
        ctx = op.ctx
        if rng.chance(0.3 if self.contexts or op.ctx else 0.02):
            ctx = rng.pick((0, 1, 2, TEAM_CONTEXT))
        self._between(op, far, near, count)
        fields = {"pe": op.pe, "peer": peer, "ctx": ctx, "members": op.members, "rounds": op.rounds}
        if call.startswith("atomic"):
            noise = op.noise if rng.chance(0.3) else rng.word()  # the same operand again
            echo = self.add("atomic", call, dest=far, noise=noise, **fields)
        else:
            dest, source = (near, far) if call in GETS else (far, near)
            kind = "burst" if op.kind == "burst" else "move"
            fields |= {"elements": count, "untyped": rng.chance(0.15)}
            echo = self.add(kind, call, dest=dest, source=source, **fields)
        if call != "g":
            self.wrote(echo, echo.pe if call in GETS else echo.peer, length)
        return echo

    def _between(self, op: Operation, far: Place, near: Place, count: int) -> None:
        """Sometimes orders the two calls, or changes what the second one will find."""
        what = self.rng.pick(("",) * 9 + ("fence", "quiet", "near", "near", "far"))
        if what in ("fence", "quiet"):
            self.add("order", what, pe=op.pe, peer=op.peer, ctx=op.ctx, members=op.members)
        elif what:
            place, pe = (near, op.pe) if what == "near" else (far, op.peer)
            if place.variable.stride == 1 and not place.variable.width:
                self.add("store", pe=pe, dest=place, elements=count)

    def _echo_collective(self, op: Operation) -> Operation:
        assert op.dest and op.source
        rng, call, reduces = self.rng, op.call, op.call.endswith("_reduce")
        if reduces and rng.chance(0.4):
            names = [name for name in REDUCTIONS if op.dtype in sum(reduced_types(name), ())]
            call = f"{rng.pick(names)}_reduce"
        elif call in _UNSTRIDED_COLLECTIVES and rng.chance(0.25):
            call = rng.pick(_UNSTRIDED_COLLECTIVES)
        count = self._related_count(op.elements)
        if not (reduces or call == "broadcast"):
            count = min(count, MOST_EXCHANGED // BYTES[op.dtype])
            self.nbytes += 4 * count * BYTES[op.dtype]
        source = self._related(op.source, rng.pick(("same", "same", "next", "fresh")), count, count)
        dest = self._related(op.dest, rng.pick(("fresh", "fresh", "same", "next")), count, count)
        if rng.chance(0.1):  # the last result is passed on
            source = op.dest
        if dest.variable == source.variable and not (reduces and dest == source):
            dest = self._related(dest, "fresh", count, count)
        members = op.members if rng.chance(0.7) else rng.pick(self.pool)
        root = op.peer if rng.chance(0.5) else op.peer + 1
        fields = {"pe": op.pe, "peer": root, "members": members, "elements": count}
        echo = self.add("collective", call, dest=dest, source=source, **fields)
        self.wrote(echo, echo.pe)
        return echo
