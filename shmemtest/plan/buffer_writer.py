"""The half of `Plan` that declares buffers, and states what they must hold at the end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from shmemtest.errors import Unsupported, unknown
from shmemtest.plan import validation
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Expectation, PlanData, Predicate
from shmemtest.plan.dtypes import DTYPES, DType
from shmemtest.plan.launch import Launch
from shmemtest.plan.memory import GUARD, HANDLE_WORDS, Buffer, View, lay_out
from shmemtest.plan.patterns import NOISE, Fill, Given, as_array, derive
from shmemtest.plan.routines import FAMILIES
from shmemtest.plan.rules import RULES
from shmemtest.plan.sites import current_site
from shmemtest.plan.teams import Team
from shmemtest.plan.values import Literal, Values

Shape = int | tuple[int, ...]
Pes = int | Iterable[int]
_CELL = 16
_SYNC_SIZES = {"broadcast": "BCAST", "fcollect": "COLLECT"} | {
    verb: verb.upper() for verb in ("barrier", "collect", "reduce", "alltoall", "alltoalls")
}
_POISON = 0x6B  # fills scratch memory: not zero, and far cheaper to make than noise


def as_pes(pes: Pes) -> Sequence[int]:
    """A range is kept, since to copy or to search it would cost time for each of its PEs."""
    if isinstance(pes, Team):
        return pes.members
    if isinstance(pes, range):
        return pes
    return (pes,) if isinstance(pes, int) else tuple(pes)


class BufferWriter:
    """Allocates a plan's buffers and records its expectations. `Plan` adds phases and teams."""

    _validates = False  # set for a user's own file, whose mistakes are worth the time to check for
    _operation: int | None = None  # the one of a generated program that is being written
    _steps = 0  # written so far
    _launch = Launch()
    _streams_at_once = 1  # how many groups a stream phase has

    def __init__(self, contract: Contract, pes: int, level: str, key: int) -> None:
        self.contract, self.pes, self.level, self.world = contract, pes, level, range(pes)
        self.nothing = View(Buffer("nothing", "cells", DTYPES["int64"], 0), 0, (0,), (1,))
        """An empty view: the result of a call that has none."""
        self._data, self._key = PlanData(contract, pes), key
        self._constants: dict[tuple[str, bytes], View] = {}

    def buffer(
        self,
        name: str,
        dtype: str,
        shape: Shape,
        *,
        space: str = "heap",
        fill: Any = NOISE,
        offset: int = 0,
        layout: str = "dense",
        start: tuple[int, ...] = (),
    ) -> View:
        """Allocate guarded memory on every PE. What no expectation names must keep its `fill`.

        `fill` is a pattern, a scalar, a sequence, or a function of the PE. `offset` elements
        lie before the view. A tile lies at coordinate `start` of a tensor in that `layout`.
        """
        if space not in self.contract.spaces:
            raise Unsupported(f"the library takes no {space} memory")
        if not hasattr(fill, "values"):
            fill = Given(fill)
        shape = (shape,) if isinstance(shape, int) else shape
        start = ((0,) * len(shape) + tuple(start))[-len(shape) :] if shape else ()
        strides, first, count = lay_out(shape, layout, start)
        buffer = self._allocate(name, space, dtype, offset + count, fill)
        buffer.declared = offset + first, shape, strides
        view = View(buffer, *buffer.declared, start)
        if self._validates:
            self.label(view, f"the buffer of {current_site()}", on=self.world)
        return view

    def source(self, dtype: str, shape: Shape, **placement: Any) -> View:
        return self.buffer("source", dtype, shape, **placement)

    def dest(self, dtype: str, shape: Shape, **placement: Any) -> View:
        return self.buffer("dest", dtype, shape, **placement)

    def signal(self, shape: Shape = (), fill: Any = 0) -> View:
        return self.buffer("signal", self.contract.signal_type, shape, fill=fill)

    def psync(self, family: str = "", *, space: str = "heap") -> View:
        """Allocate a pSync of just the length that the header asks for this family, or for any.

        Only its guards are checked, unless the tester expects something.
        """
        contract, extent = self.contract, self._psync_extent(family)
        length = contract.sync_sizes.get(extent, contract.sync_size)
        view = self.buffer("psync", "long", length, space=space, fill=contract.sync_value)
        view.buffer.extent = extent
        self.ignore(view)
        return view

    def _psync_extent(self, family: str) -> str:
        """Return the name of the header's constant for the length of this family's pSync."""
        verb = FAMILIES[family].verb if family else ""
        if verb == "sync" and self.contract.version < "1.5":  # since then, it asks for the largest
            verb = "barrier"
        return f"{_SYNC_SIZES[verb]}_SYNC_SIZE" if verb in _SYNC_SIZES else "SYNC_SIZE"

    def scratch(self, dtype: str, shape: Shape, *, name: str = "scratch", offset: int = 0) -> View:
        """Allocate symmetric working memory, of which only the guards are checked."""
        view = self.buffer(name, dtype, shape, fill=_POISON, offset=offset)
        self.ignore(view)
        return view

    def record(self, dtype: str, shape: Shape, *, name: str = "seen") -> View:
        """Allocate local memory for snapshots. It is checked only where an expectation names it."""
        return self._unguarded(name, "private", dtype, shape, None)

    def register(
        self, dtype: str = "int64", shape: Shape = (), *, name: str = "r", fill: Any = None
    ) -> View:
        """Allocate a variable or array for results. It is checked only if an expectation names
        it."""
        return self._unguarded(name, "cells", dtype, shape, None if fill is None else Given(fill))

    def inputs(self, dtype: str, shape: Shape) -> View:
        """Allocate registers full of seeded random data, for arguments that are passed by value."""
        return self._unguarded("inputs", "cells", dtype, shape, NOISE)

    def handle(self, name: str = "team", count: Shape = ()) -> View:
        """Allocate room for a team or context handle, or for `count` of them."""
        shape = (count,) if isinstance(count, int) else count
        return self.register("int64", (*shape, HANDLE_WORDS), name=name)

    def constant(self, dtype: str, value: Any, *, name: str = "constant") -> View:
        content = as_array(value, DTYPES[dtype])
        key = (dtype, content.tobytes())
        if key not in self._constants:
            shape = () if content.size == 1 else content.shape
            self._constants[key] = self.register(dtype, shape, name=name, fill=content)
        return self._constants[key]

    @staticmethod
    def dtype(name: str) -> DType:
        return DTYPES[name]

    def _unguarded(self, name: str, space: str, dtype: str, shape: Shape, fill: Any) -> View:
        shape = (shape,) if isinstance(shape, int) else shape
        strides, _, count = lay_out(shape, "dense", (0,) * len(shape))
        return View(self._allocate(name, space, dtype, count, fill), 0, shape, strides)

    def _allocate(self, name: str, space: str, dtype: str, count: int, fill: Fill | None) -> Buffer:
        if dtype not in DTYPES:
            raise ValueError(str(unknown("type", dtype, DTYPES)))
        guard, unit = (0, _CELL) if space == "cells" else (GUARD, GUARD)
        sizes, buffers, element = self._data.sizes, self._data.buffers, DTYPES[dtype]
        offset, key = sizes[space] + guard, derive(self._key, len(buffers))
        buffers.append(buffer := Buffer(name, space, element, count, offset, key, fill))
        sizes[space] = -(-(offset + count * element.size + guard) // unit) * unit
        if self._validates:
            validation.check_fill(buffer, self.world)
        return buffer

    def expect(self, view: View, *, on: Pes, equals: Any, rule: str) -> None:
        """On these PEs the view ends up as `equals`: values, or a function of the PE giving them.

        Values are `view.of(pe)`, a `fold` of those, a scalar, or an array.
        """

        def values(pe: int) -> Values:
            stated = equals(pe) if callable(equals) else equals
            if isinstance(stated, View):
                raise TypeError("`equals` takes values, such as view.of(pe), and not a view")
            if hasattr(stated, "chunk"):
                return stated  # type: ignore[no-any-return]
            return Literal(as_array(stated, view.dtype))

        self.checks(rule)
        pes = self._among_world(on)
        for pe in pes if self._validates else ():
            validation.check_values(view, values(pe), self.world)
        self._data.expectations.append(Expectation(view, pes, values, rule))
        if view.origin:
            self._data.expectations.append(Expectation(view.origin, pes, values, rule))

    def _among_world(self, on: Pes) -> Sequence[int]:
        pes = as_pes(on)
        if self._validates:
            validation.check_pes(pes, self.world)
        return pes

    def expect_success(self, status: View, *, on: Pes) -> None:
        """Expect a status of zero. It starts as zero, since its call may lie in an untaken
        branch."""
        status.buffer.fill = Given(0)
        self.expect(status, on=on, equals=0, rule="API-1")

    def expect_that(
        self, judge: Callable[..., str | bool | None], *views: View, on: Pes, rule: str
    ) -> None:
        """Check the views with `judge`, which gets their contents by PE.

        It returns a text that says what is wrong, or False; if all is well, None or True.
        """
        self.checks(rule)
        self._predicate(Predicate(views, as_pes(on), judge, rule, True))

    def observe(self, describe: Callable[..., str], *views: View, on: Pes, rule: str) -> None:
        """Report what `describe` says of the views, where the rules allow several outcomes."""
        self.checks(rule)
        self._predicate(Predicate(views, as_pes(on), describe, rule, False))

    def count(
        self, title: str, histogram: Callable[..., Mapping[str, int]], *views: View, on: Pes
    ) -> None:
        """Report how often each outcome came, as `histogram` counts them in the views."""
        self._predicate(Predicate(views, as_pes(on), histogram, "", False, title))

    def _predicate(self, predicate: Predicate) -> None:
        self._data.predicates.append(predicate)
        for view in predicate.views:
            self.ignore(view, on=predicate.pes)

    def label(self, view: View, text: str, *, on: Pes) -> None:
        """Name the view's buffer on these PEs, for the message of a failure in or beside it."""
        for pe in as_pes(on):
            self._data.labels[view.buffer, pe] = text

    def ignore(self, view: View, *, on: Pes | None = None) -> None:
        """Do not check this view, since the rules let it end up holding anything."""
        pes = self._among_world(self.world if on is None else on)
        for named in (view, view.origin):
            if named is not None:
                self._data.expectations.append(Expectation(named, pes, None, ""))

    def checks(self, *rules: str) -> None:
        """Cite further rules that this plan's expectations test. By itself it checks nothing."""
        for rule in rules:
            if rule in self._data.cited:
                continue
            if rule not in RULES:
                raise ValueError(str(unknown("rule", rule, RULES)))
            waived = self.contract.waived_rules
            if reason := waived.get(rule) or waived.get(f"{self.level}:{rule}"):
                raise Unsupported(reason)
            if RULES[rule].since > self.contract.version:
                raise Unsupported(f"rule {rule} binds from OpenSHMEM {RULES[rule].since}")
            self._data.cited.add(rule)
