"""Writes PTO's instructions for a stand-alone program, just as the runner's pto.hpp issues them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

from shmemtest.backends.recipe import SimulatorSyntax
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import Tile
from shmemtest.plan.routines import Routine

STAGING = 128  # rows and columns: three such tiles of a 4-byte type fill an A2's buffer
_ROWS, _COLUMNS = 3, 4  # among PTO's five dimensions
_SUPPORT = Path(__file__).with_name("pto.cpp.j2")
_SPELLINGS = {
    "malloc": "symmetric_malloc",
    "TEAM_WORLD": "world",
    "TEAM_INVALID": "nullptr",
    "SIGNAL_SET": "comm::NotifyOp::Set",
    "SIGNAL_ADD": "comm::NotifyOp::AtomicAdd",
    **{f"CMP_{cmp}": f"comm::WaitCmp::{cmp}" for cmp in ("EQ", "NE", "GT", "GE", "LT", "LE")},
}
_RESERVED = """
    comm dest_stride from heaps members new_team on_pe own pending ping pong quiet session shape
    signal_op signal_wait_until source_stride test to total wait_until world
"""


@dataclass(frozen=True, kw_only=True)
class PtoSyntax(SimulatorSyntax):
    """PTO's names. An instruction takes several statements, which declare its operands first."""

    includes: tuple[str, ...] = ("cstdint", "pto/pto-inst.hpp")  # which needs the first
    suffix: str = "cpp"
    spellings: Mapping[str, str] = field(default_factory=_SPELLINGS.copy)
    reserved: tuple[str, ...] = tuple(_RESERVED.split())
    staging: int = STAGING
    support: Path = _SUPPORT

    def name(self, word: str) -> str:
        return self.spellings.get(word, word)

    def call(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        variables = {"my_pe": "me", "n_pes": "npes"}
        return variables.get(routine.family) or super().call(routine, routine.family, arguments)

    def statements(
        self, routine: Routine, pe: int, texts: Mapping[str, str], values: Mapping[str, Any]
    ) -> list[list[str]] | None:
        family, sync = routine.family, [f"pthread_barrier_wait({texts.get('team', 'world')});"]
        if "source" in texts:
            transfer = _Transfer(routine, self.element(DTYPES[routine.type]), texts, values)
            if "team" not in texts:
                return [transfer.one_sided()]
            if values["team"][values["root"]] != pe:  # only the root issues a collective
                return [sync, sync]
            return [sync, transfer.collective(values["team"]), sync]
        if family == "team_split_strided":
            return [[f"{texts['team_out'].removeprefix('&')} = new_team({texts['size']});"]]
        if family in ("team_sync", "sync_all"):
            return [sync]
        others = {"team_destroy": [], "fence": [["quiet();"]]}
        return [["quiet();"], sync] if "barrier" in family else others.get(family)


class _Transfer:
    """Writes the lines that declare one instruction's operands and issue it."""

    def __init__(
        self, routine: Routine, element: str, texts: Mapping[str, str], values: Mapping[str, Any]
    ) -> None:
        self._family, self._texts = routine.traits, dict(texts)
        self._type, self._staging, self._ping_pong = element, (STAGING, STAGING), False
        self._extent: Sequence[int | str]
        if "tile" in values:
            *_, rows, columns, self._ping_pong = values["tile"]
            self._staging = (rows or STAGING, columns or STAGING)
            self._extent, self._strides = _in_five_dimensions(Tile.from_words(values["tile"]))
            return
        count = texts["nelems"]  # a run of bytes is a tensor of one row
        self._type, self._extent = "uint8_t", (1, 1, 1, 1, count)
        outer = count if self._family.nbi else 1
        strides = (outer, outer, outer, count, 1)
        self._strides = {"dest": strides, "source": strides}
        if isinstance(values["nelems"], int) and 0 < values["nelems"] <= STAGING:
            self._staging = (1, values["nelems"])
        for side in ("dest", "source"):
            self._texts[side] = f"(uint8_t *)({texts[side]})"

    def one_sided(self) -> list[str]:
        verb, lines = self._family.verb, self._geometry()
        remote = "dest" if verb == "put" else "source"
        for name, side in (("to", "dest"), ("from", "source")):
            tensor = self._tensor(side, self._texts["pe"] if side == remote else None)
            lines.append(f"Tensor<{self._type}> {name}({tensor});")
        if self._family.nbi:
            event = f"comm::T{verb.upper()}_ASYNC(to, from, session)"
            return [*lines, f"pending.push_back({event});"]
        atomic = "<pto::AtomicType::AtomicAdd>" if self._family.op == "add" else ""
        return lines + self._staged(f"comm::T{verb.upper()}{atomic}(to, from, {{}});")

    def collective(self, team: Sequence[int]) -> list[str]:
        verb, tensor = self._family.verb, f"Tensor<{self._type}>"
        sends = verb in ("broadcast", "scatter")
        remote, local = ("dest", "source") if sends else ("source", "dest")
        stacked = len(team) if verb in ("gather", "scatter") else 1
        lines = [
            *self._geometry(),
            f"{tensor} members[] = {{",
            *(f"    {{{self._tensor(remote, pe)}}}," for pe in team),
            "};",
            f"comm::ParallelGroup<{tensor}> group(members, {len(team)}, {self._texts['root']});",
            f"{tensor} own({self._tensor(local, None, stacked)});",
        ]
        if verb != "reduce":
            return lines + self._staged(f"comm::T{verb.upper()}(group, own, {{}});")
        op = f"comm::ReduceOp::{self._family.op.title()}"
        return lines + self._staged(f"comm::TREDUCE(group, own, {{}}, {op});", "total")

    def _geometry(self) -> list[str]:
        strides = (f"{side}_stride({_listed(each)})" for side, each in self._strides.items())
        return [f"Shape shape({_listed(self._extent)});", f"Stride {', '.join(strides)};"]

    def _tensor(self, side: str, pe: int | str | None, stacked: int = 1) -> str:
        first = self._texts[side] if pe is None else f"on_pe({pe}, {self._texts[side]})"
        *outer, rows, columns = self._extent
        shape = f"Shape({_listed((*outer, int(rows) * stacked, columns))})"
        return f"{first}, {shape if stacked > 1 else 'shape'}, {side}_stride"

    def _staged(self, instruction: str, *first: str) -> list[str]:
        """Declare the staging tiles and issue the instruction.

        A staging tile that holds the whole tensor must have exactly the tensor's shape.
        """
        (rows, columns), (*outer, wide) = self._staging, self._extent
        tall = prod(map(int, outer))
        if isinstance(wide, int) and 0 < tall <= rows and 0 < wide <= columns:
            rows, columns = tall, wide
        names = (*first, "ping", "pong") if self._ping_pong else (*first, "ping")
        size = f"{STAGING} * {STAGING} * sizeof({self._type})"
        places = ("0", size, f"2 * {size}")
        return [
            f"Staging<{self._type}> {', '.join(f'{name}({rows}, {columns})' for name in names)};",
            *(f"pto::TASSIGN({name}, {at});" for name, at in zip(names, places, strict=False)),
            instruction.replace("{}", ", ".join(names)),
        ]


def _listed(numbers: Sequence[int | str]) -> str:
    return ", ".join(map(str, numbers))


def _in_five_dimensions(tile: Tile) -> tuple[list[int], dict[str, Sequence[int | str]]]:
    """Return a tile's extent and strides in PTO's five dimensions.

    Its first dimension becomes the rows, and its last the columns if that is contiguous.
    """
    first, *others = range(len(tile.extent))
    places = {_ROWS: first}
    if others and tile.dest_strides[-1] == tile.source_strides[-1] == 1:
        places[_COLUMNS] = others.pop()
    places.update(enumerate(others, _ROWS - len(others)))

    def spread(numbers: Sequence[int]) -> list[int]:
        return [numbers[places[d]] if d in places else 1 for d in range(_COLUMNS + 1)]

    strides = {"dest": tile.dest_strides, "source": tile.source_strides}
    return spread(tile.extent), {side: spread(each) for side, each in strides.items()}
