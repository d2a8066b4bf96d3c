"""Turns a tester's calls into the steps of each PE."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from shmemtest.errors import Unsupported
from shmemtest.plan import steps, validation
from shmemtest.plan.buffer_writer import BufferWriter, Pes
from shmemtest.plan.memory import Buffer, View, tile_geometry
from shmemtest.plan.routine_methods import Integer, RoutineMethods
from shmemtest.plan.routines import CONSTANTS, DEVICE_LEVELS, FAMILIES, REDUCE_OPS, Family, Routine
from shmemtest.plan.steps import Phase, Step
from shmemtest.plan.teams import Team

MAX_STEPS = 2_000_000  # every worker builds those of all PEs
_SHARED_ALIGNMENT = 16


@dataclass(frozen=True)
class StepWriter(RoutineMethods):
    """Appends steps to one group's lanes on some PEs. Testers know it as `Callers`."""

    plan: BufferWriter
    phase: Phase
    group: int
    pes: Sequence[int]
    scope: str
    dealing: tuple[View, int] | None = None  # within a `deal`: its counter and its rounds

    def at(self, level: str) -> Self:
        """Return the same callers at another level of their kernel."""
        if level != self.scope and not self._can_call_at(level):
            raise ValueError(f"a {self.phase.unit} group cannot call at {level} level")
        return replace(self, scope=level)

    def only(self, pes: Pes) -> Self:
        """Return the same group on other PEs, usually some of these."""
        return replace(self, pes=self.plan._among_world(pes))

    def offers(self, family: str, dtype: str = "", *, ctx: bool = False) -> bool:
        """Whether the library itself has the routine that `call` would make here."""
        routine = Routine(family, dtype, ctx, self._level_for(FAMILIES[family]))
        if self.plan._launch.graph != "none" and not routine.can_be_captured:
            return False
        return routine in self.plan.contract.names

    def call(
        self,
        family: str,
        *args: Any,
        ctx: View | str | None = None,
        dtype: str | None = None,
        into: View | None = None,
        may_fail: bool = False,
        staging: tuple[int, int] | None = None,
        ping_pong: bool = False,
        psync: View | None = None,
    ) -> View:
        """Call a routine, typed by `dtype` or its first buffer, and return its result's register.

        A returned status is expected to be zero unless `may_fail`. A collective on an active set
        becomes that set's routine, with a pSync that is safe to use unless `psync` names one.
        A tile call takes no geometry: it comes from the views.
        """
        spec, operands = FAMILIES[family], list(args)
        if dtype is None:
            dtype = "" if spec.types == ("",) else _first_type(args, spec.kinds, self.pes)
        if spec.tiled:
            rows, columns = self.plan.contract.max_staging
            if staging and (staging[0] > rows or staging[1] > columns):
                raise Unsupported(f"a staging tile is at most {rows}x{columns} here")
            place = spec.kinds.index("tile")
            dest, source = (_on(view, self.pes[0]) for view in args[place - 2 : place])
            if self.plan._validates:
                validation.check_tiles(family, dest, source)
            geometry = tile_geometry(dest, source, staging, ping_pong)
            operands.insert(place, self.plan.constant("int64", geometry, name="tile"))
        if len(operands) != len(spec.kinds):
            raise TypeError(f"{family} takes {', '.join(param.name for param in spec.params)}")
        routine = Routine(family, dtype, ctx is not None, self._level_for(spec))
        if args and isinstance(args[0], Team) and args[0].is_active_set:
            routine, operands = self._on_active_set(routine, operands, psync)
            spec = FAMILIES[routine.family]
        result, statuses = into or (self._result(routine) if spec.result else None), None
        if self.dealing and result and not into:  # a register for each round
            result, statuses = result[self.dealing[0]], result
        for pe in self.pes:
            resolved = [arg(pe) if callable(arg) else arg for arg in operands]
            for place in spec.by_value:
                resolved[place] = self._in_register(resolved[place], routine.type)
            call = steps.Call(routine, tuple(resolved), ctx, result, self.plan._operation)
            self._lane(pe).append(call)
            if self.plan._validates:
                validation.check_call(call, self.plan.world)
        if spec.result == "status" and result and not may_fail:
            self.plan.expect_success(statuses or result, on=self.pes)
        return result or self.plan.nothing

    def sync(self, team: Team, ctx: View | str | None = None) -> None:
        """Hold every member until all have arrived. This completes nothing."""
        contract, level = self.plan.contract, self.scope
        avoided = level in contract.unsound_syncs and contract.offers("team_barrier", level=level)
        self.call("team_barrier" if avoided else "team_sync", team, ctx=ctx)

    def barrier(self, team: Team) -> None:
        """Complete the default context, then sync."""
        self.call("team_barrier", team)

    def new_context(self, options: str = "none", team: Team | None = None) -> View:
        """Create a context. If the library refuses, as it may, the case is unsupported."""
        ctx = self.plan.handle("ctx")
        if team is None:
            status = self.call("ctx_create", options, ctx, may_fail=True)
        else:
            status = self.call("team_create_ctx", team, options, ctx, may_fail=True)
        self.require(status, "eq", 0, "the library refused a context, as it may")
        return ctx

    @contextmanager
    def context(self, options: str = "none", team: Team | None = None) -> Iterator[View]:
        """Create a context, and destroy it at the end of the block."""
        ctx = self.new_context(options, team)
        yield ctx
        self.call("ctx_destroy", ctx)

    def snapshot(self, view: View, *, into: View | None = None, final: bool = True) -> View:
        """Copy a view at this very moment, and return the copy to state expectations on.

        What is expected of the copy is also expected of the view when the plan ends; pass
        `final=False` if later steps change it. In a loop, copy `into` a row of `plan.record`.
        """
        if into is None:
            copy = self.plan.record(view.dtype.name, view.span, name=f"seen_{view.buffer.name}")
            checkable = final and not view.buffer.pointer and not view.index
            origin = view if checkable else None
            into = View(copy.buffer, 0, view.shape, view.strides, origin=origin)
        self._each(lambda pe: steps.Copy(into, view, view.span * view.dtype.size))
        return into

    def overwrite(self, dest: View, source: View | Callable[[int], View]) -> None:
        """Copy `source` over `dest` with plain stores, gaps included. Both have one layout."""
        self._each(lambda pe: steps.Copy(dest, _on(source, pe), dest.span * dest.dtype.size))

    def combine(self, dest: View, source: View | Callable[[int], View], op: str) -> None:
        """Reduce contiguous `source` into contiguous `dest`, locally."""
        self._each(lambda pe: steps.Combine(dest, _on(source, pe), _among(_on(op, pe), REDUCE_OPS)))

    def delay(self, microseconds: Integer = 2000, *, busy: bool = False) -> None:
        """Stay out of the library for so long. A host sleeps, or if `busy` keeps its core."""
        busy = busy and self.phase.kind == "host"
        self._each(lambda pe: steps.Delay(_on(microseconds, pe), busy))

    def calc(self, a: Integer, op: str, b: Integer, *, into: View | None = None) -> View:
        """Compute add, sub, mul, mod or and in signed 64 bits. `mod` has the sign of `a`."""
        dest = into or self.plan.register()
        for pe in self.pes:
            known = _among(_on(op, pe), steps.CALC_OPS)
            self._lane(pe).append(steps.Calc(_on(dest, pe), _on(a, pe), known, _on(b, pe)))
        return dest

    def require(self, a: Integer, cmp: str, b: Integer, reason: str) -> None:
        """Unless the comparison holds, the case ends here as unsupported."""
        self._each(lambda pe: steps.Require(_condition(a, cmp, b, pe), _on(reason, pe)))

    @contextmanager
    def repeat(self, times: Integer) -> Iterator[View]:
        """Run the block `times` times. Yields the counter, which ends as the rounds completed."""
        counter = self.plan.register(name="i")

        def make(pe: int, body: tuple[Step, ...]) -> Step:
            if self.phase.free:
                _check_own_counter(counter, body)
            return steps.Repeat(counter, _on(times, pe), body)

        with self._block(make):
            yield counter

    @contextmanager
    def deal(self, times: int, to: str) -> Iterator[tuple[Self, View]]:
        """Deal `times` rounds out to the threads or waves of these callers, to run at once.

        Yields the callers of one round, and its number. A round only calls, copies, combines and
        delays, perhaps under a `when`, and does not wait for another.
        """
        if self.phase.kind != "kernel" or to not in DEVICE_LEVELS[: _width(self.scope)]:
            raise ValueError(f"callers at {self.scope} level cannot deal to {to} level")
        if to == "wave" and self.phase.threads < self.plan.contract.wave_size:
            raise Unsupported(f"{self.phase.threads} threads do not make a wave")
        counter = self.plan.register(name="i")

        def make(pe: int, body: tuple[Step, ...]) -> Step:
            for step in steps.walk(body):
                level = step.routine.level if isinstance(step, steps.Call) else to
                if not isinstance(step, steps.Plain | steps.When) or _width(level) > _width(to):
                    raise ValueError(f"a round that is dealt to a {to} cannot hold that step")
            _check_own_counter(counter, body)
            return steps.Deal(counter, times, to, self.scope, body)

        with self._block(make):
            yield replace(self, scope=to, dealing=(counter, times)), counter

    def sync_group(self) -> None:
        """Hold each thread of the group until all have come, as lockstep does after every step."""
        if self.phase.kind != "kernel":
            raise ValueError("only a kernel has groups of threads to sync")
        self._each(lambda pe: steps.SyncGroup())

    def shared_memory(self, dtype: str, count: int) -> View:
        """Return an array in the workgroup's shared memory, for the local side of a transfer.

        It starts with any contents, and lasts until the kernel ends. Snapshot it to check it.
        """
        if self.phase.kind != "kernel" or self.dealing:
            raise ValueError("only a kernel's group has shared memory")
        plan, workgroup = self.plan, self.group // self.phase.callers
        stand_in = plan.record(dtype, count, name="shared")
        offset = self.phase.shared.get(workgroup, 0)
        end = offset + -(-stand_in.nbytes // _SHARED_ALIGNMENT) * _SHARED_ALIGNMENT
        if not (most := plan.contract.shared_bytes):
            raise Unsupported("the library takes no shared memory as a local buffer")
        if end > most:
            raise Unsupported(f"a workgroup has {most} bytes of shared memory here")
        self.phase.shared[workgroup], pointer = end, plan.register(name="shared")
        self._each(lambda pe: steps.SharedMemory(pointer, offset, stand_in))
        if self.phase.free:
            self.sync_group()
        buffer = Buffer("shared", "shared", stand_in.dtype, count, pointer=pointer)
        return View(buffer, 0, (count,), (1,))

    def until(self) -> AbstractContextManager[None]:
        """Run the block until a `leave_if` in it holds. The run's timeout bounds it."""
        return self._block(lambda pe, body: steps.Until(body))

    def when(self, a: Integer, cmp: str, b: Integer) -> AbstractContextManager[None]:
        """Run the block if the comparison holds. Integers compare as signed 64-bit values."""
        return self._block(lambda pe, body: steps.When(_condition(a, cmp, b, pe), body))

    def leave_if(self, a: Integer, cmp: str, b: Integer) -> None:
        """Leave the innermost `repeat` or `until` if the comparison holds."""
        self._each(lambda pe: steps.Leave(_condition(a, cmp, b, pe)))

    @contextmanager
    def _block(self, make: Callable[[int, tuple[Step, ...]], Step]) -> Iterator[None]:
        starts = {pe: len(self._lane(pe)) for pe in self.pes}
        yield
        for pe, start in starts.items():
            lane = self._lane(pe)
            lane[start:] = [make(pe, tuple(lane[start:]))]

    def _each(self, make: Callable[[int], Step]) -> None:
        for pe in self.pes:
            self._lane(pe).append(make(pe))

    def _lane(self, pe: int) -> list[Step]:
        self.plan._steps += 1  # each caller of this is about to write one
        if self.plan._steps > MAX_STEPS:
            raise Unsupported(f"its plan has over {MAX_STEPS:,} steps on all PEs together")
        return self.phase.lanes.setdefault((pe, self.group), [])

    def _can_call_at(self, level: str) -> bool:
        if self.phase.kind != "kernel":
            return False
        return level in DEVICE_LEVELS[: DEVICE_LEVELS.index(self.phase.unit) + 1]

    def _level_for(self, family: Family) -> str:
        if self.scope in family.levels:
            return self.scope
        return next(filter(self._can_call_at, family.levels), self.scope)

    def _result(self, routine: Routine) -> View | None:
        if routine.result is None:
            return None
        signal = self.plan.contract.signal_type
        dtypes = {"value": routine.type, "signal_value": signal, "size": "size"}
        name = {"status": "status", "pointer": "block"}.get(routine.result, "result")
        shape = self.dealing[1] if self.dealing else ()
        return self.plan.register(dtypes.get(routine.result, "int64"), shape, name=name)

    def _in_register(self, arg: Any, dtype: str) -> View:
        """Put an argument that is passed by value in a register, which can hold any type."""
        if not isinstance(arg, View):
            return self.plan.constant(dtype, arg)
        if arg.dtype.name != dtype and arg.dtype.numpy != self.plan.dtype(dtype).numpy:
            raise TypeError(f"{arg} holds {arg.dtype.name}, but the call takes {dtype}")
        return arg

    def _on_active_set(
        self, routine: Routine, args: list[Any], psync: View | None
    ) -> tuple[Routine, list[Any]]:
        """Return the active-set routine and arguments that stand for a collective on a team."""
        team, plan = args[0], self.plan
        family = FAMILIES.get(f"set_{routine.family.removeprefix('team_')}")
        if family is None or routine.ctx:
            return routine, args
        dtype = routine.type
        if "bits32" in family.types:
            dtype = f"bits{8 * plan.dtype(dtype).size}"
        if not plan.contract.offers(family.name, dtype):
            return routine, args  # left to composition
        members = team.members
        operands = [*args[1:], members.start, members.step.bit_length() - 1, len(members)]
        if family.verb == "reduce":
            count = max(args[3] // 2 + 1, plan.contract.work_size)
            operands.append(plan.scratch(dtype, count, name="pwrk", offset=1))
        if psync:
            operands.append(psync)
        elif family.kind == "sync":
            team.psyncs[family.name] = team.psyncs.get(family.name) or plan.psync(family.name)
            operands.append(team.psyncs[family.name])
        else:
            operands.append(plan.psync(family.name))
        return Routine(family.name, dtype), operands


def _on(arg: Any, pe: int) -> Any:
    return arg(pe) if callable(arg) else arg


def _width(level: str) -> int:
    return DEVICE_LEVELS.index(level)


def _check_own_counter(counter: View, body: tuple[Step, ...]) -> None:
    """Refuse steps that use a per-thread counter as data, since it has no address."""
    for step in steps.walk(body):
        addressed = steps.accesses(step)[1]
        if isinstance(step, steps.Copy | steps.Combine):
            addressed.append(step.source)
        elif isinstance(step, steps.Call):
            addressed += [arg for _, kind, arg in step.arguments() if kind == "value"]
        if any(view.buffer is counter.buffer for view in addressed):
            raise ValueError("a thread's own counter can index, count and compare, but is no data")


def _among(word: str, known: tuple[str, ...]) -> str:
    if word not in known:
        raise ValueError(f"{word!r} is not one of {', '.join(known)}")
    return word


def _condition(a: Integer, cmp: str, b: Integer, pe: int) -> steps.Condition:
    return steps.Condition(_on(a, pe), _among(_on(cmp, pe), CONSTANTS["cmp"]), _on(b, pe))


def _first_type(args: tuple[Any, ...], kinds: tuple[str, ...], pes: Sequence[int]) -> str:
    for arg, kind in zip(args, kinds, strict=False):
        if kind in ("out", "in") and isinstance(view := _on(arg, pes[0] if pes else 0), View):
            return view.dtype.name
    raise TypeError("the call has no buffer to take its type from; pass dtype=")
