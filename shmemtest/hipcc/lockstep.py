"""Adds the calls that keep the lanes of a wave in lockstep.

On the CPU the lanes of a wave run one at a time. A lane runs until its next *stop*, a call of the
runtime that we put before its accesses to memory. Of the lanes that have stopped, those that are
earliest in the program go next, together. So all lanes make one access before any makes the next,
and lanes that took different branches wait for each other where the branches join, as on a GPU.

To tell which is earliest, the runtime compares *paths*. A lane's path has one number for each
function on its call stack: the position of the call that this function is in. Positions follow the
control flow. A loop's header has the last position in its loop, so that no lane starts another
iteration until all have finished this one.
"""

import zlib
from collections import defaultdict
from math import inf

from shmemtest.hipcc import llvm
from shmemtest.hipcc.llvm import Module, Opcode, Ref, api

_PATH_END = b"hipcpu_path_end"
_POSITION_BITS = 24
_NEVER_STOP = (
    "llvm.",
    "hipcpu_buffer_address",
    "hipcpu_coordinate",
    "hipcpu_count_lower_lanes_",
    "hipcpu_dynamic_shared",
    "hipcpu_shared",
)


class _ControlFlow:
    """The reachable blocks of a function, and the loops around each."""

    def __init__(self, function: Ref) -> None:
        self.predecessors: dict[Ref, list[Ref]] = defaultdict(list)
        order = self._reverse_postorder(api.GetFirstBasicBlock(function))
        self._number = {block: number for number, block in enumerate(order)}
        self.loops: dict[Ref, list[Ref]] = {block: [] for block in order}
        """For each block, the headers of the loops that hold it, outermost first."""
        for header in order:
            for block in self._loop_body(header):
                self.loops[block].append(header)
        self.blocks = sorted(order, key=self.rank)

    def rank(self, block: Ref) -> tuple[float, ...]:
        """Sorts a block after those that lead to it, and keeps the blocks of a loop together."""
        return tuple(self._number[each] for each in (*self.loops[block], block))

    def is_loop_header(self, block: Ref) -> bool:
        return block in self.loops[block]

    def _reverse_postorder(self, entry: Ref) -> list[Ref]:
        finished, seen = [], {entry}
        stack = [(entry, llvm.successors(entry))]
        while stack:
            block, unvisited = stack[-1]
            if not unvisited:
                finished.append(block)
                stack.pop()
                continue
            successor = unvisited.pop()
            self.predecessors[successor].append(block)
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, llvm.successors(successor)))
        return finished[::-1]

    def _loop_body(self, header: Ref) -> set[Ref]:
        """The blocks from which a backward jump to `header` is reached. Empty if there is none."""
        body: set[Ref] = set()
        pending = list(self.predecessors[header])
        while pending:
            block = pending.pop()
            if block not in body and self._number[block] >= self._number[header]:
                body.add(block)
                if block != header:
                    pending += self.predecessors[block]
        return body


def add_stops(module: Module, function: Ref) -> None:
    flow = _ControlFlow(function)
    calls: list[tuple[tuple[float, ...], Ref]] = []  # those in which a lane may stop, with a rank
    # Loads in a row need only one stop, since their order among the lanes makes no difference.
    # `reading_since` is the latest stop, for as long as only loads have followed it.
    reading_at_end: dict[Ref, Ref | None] = {}
    for block in flow.blocks:
        body = [
            instruction
            for instruction in llvm.instructions(block)
            if api.GetInstructionOpcode(instruction) != Opcode.PHI
        ]
        reading_since: Ref | None
        if flow.is_loop_header(block):
            reading_since = _stop_before(module, body[0])
            calls.append(((*flow.rank(block)[:-1], inf), reading_since))
        else:
            reading_since = _reading_at_start(flow, block, reading_at_end)
        for instruction in body:
            call, reading_since = _stop_for(module, instruction, reading_since)
            if call:
                calls.append(((*flow.rank(block), len(calls)), call))
        reading_at_end[block] = reading_since
    calls.sort(key=lambda ranked: ranked[0])
    _record_positions(module, function, [call for _, call in calls])


def _reading_at_start(
    flow: _ControlFlow, block: Ref, reading_at_end: dict[Ref, Ref | None]
) -> Ref | None:
    """The stop that all lanes here have just passed, unless they may have come at other times."""
    sources = flow.predecessors[block]
    stops = {reading_at_end.get(source) for source in sources}
    leaves_a_loop = any(flow.loops[source] != flow.loops[block] for source in sources)
    return stops.pop() if len(stops) == 1 and not leaves_a_loop else None


def _stop_for(
    module: Module, instruction: Ref, reading_since: Ref | None
) -> tuple[Ref | None, Ref | None]:
    """Adds a stop if the instruction needs one. Returns the call that stops, and the new state."""
    opcode = api.GetInstructionOpcode(instruction)
    if opcode == Opcode.LOAD and not _is_private(api.GetOperand(instruction, 0)):
        if api.GetVolatile(instruction) or api.GetOrdering(instruction):
            stop = _poll_before(module, instruction)
            return stop, stop
        if reading_since is None:
            stop = _stop_before(module, instruction)
            return stop, stop
    elif opcode in (Opcode.ATOMIC_RMW, Opcode.CMPXCHG):
        return _poll_before(module, instruction), None
    elif opcode == Opcode.STORE and not _is_private(api.GetOperand(instruction, 1)):
        return _stop_before(module, instruction), None
    elif opcode == Opcode.CALL and api.IsAMemIntrinsic(instruction):
        pointers = llvm.arguments(instruction)[: 1 if api.IsAMemSetInst(instruction) else 2]
        if not all(map(_is_private, pointers)):
            return _stop_before(module, instruction), None
    elif opcode == Opcode.CALL and _may_stop(api.GetCalledValue(instruction)):
        return instruction, None
    return None, reading_since


def _may_stop(callee: Ref) -> bool:
    return not llvm.name_of(callee).startswith(_NEVER_STOP)


def _is_private(pointer: Ref) -> bool:
    """Whether it surely points into a local variable or a constant, on which lanes cannot race."""
    while api.IsAGetElementPtrInst(pointer) or api.IsAAddrSpaceCastInst(pointer):
        pointer = api.GetOperand(pointer, 0)
    if api.IsAGlobalVariable(pointer):
        return bool(api.IsGlobalConstant(pointer))
    return bool(api.IsAAllocaInst(pointer))


def _stop_before(module: Module, instruction: Ref) -> Ref:
    module.insert_before(instruction)
    return module.call_runtime("hipcpu_stop", module.void)


def _poll_before(module: Module, access: Ref) -> Ref:
    """A stop that also lets the runtime notice a lane which waits for memory to change."""
    module.insert_before(access)
    address = module.build("PointerCast", api.GetOperand(access, 0), module.pointer)
    return module.call_runtime("hipcpu_poll", module.void, address)


def _record_positions(module: Module, function: Ref, calls: list[Ref]) -> None:
    """Before each call, writes its position into this function's entry of the lane's path."""
    if not calls:
        return
    path_end = api.GetNamedGlobal(module.ref, _PATH_END)
    if not path_end:
        path_end = api.AddGlobal(module.ref, module.pointer, _PATH_END)
    module.insert_at_start(function)
    entry = module.build("Load2", module.pointer, path_end)
    after = module.build("GEP2", module.integer_type(64), entry, *llvm.array([module.integer(1)]))
    # Lanes that call different functions through one pointer must not seem to be in one place.
    first = zlib.crc32(llvm.name_of(function).encode()) << _POSITION_BITS
    for position, call in enumerate(calls, first):
        module.insert_before(call)
        api.BuildStore(module.builder, module.integer(position), entry)
        api.BuildStore(module.builder, after, path_end)
