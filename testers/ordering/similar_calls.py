"""Two transfers back to back, whose arguments are alike in all respects but one."""

from typing import Any, NamedTuple

import numpy as np

from shmemtest.api import Axes, Axis, Case, Plan, Tester, View

from ..common import only_pes
from ..one_sided import local_space

_CALLS = ("put", "put_nbi", "iput", "put_signal", "get", "get_nbi", "iget")
_STRIDED = ("iput", "iget")
_COUNT, _LENGTH = 8, 64


class Transfer(NamedTuple):
    """The arguments of one call. `dest` and `source` are indices into two buffers."""

    dest: int = 0
    source: int = 0
    dest_stride: int = 1
    source_stride: int = 1
    elements: int = _COUNT
    pe: int = 1

    @property
    def written(self) -> slice:
        return slice(self.dest, self.dest + self.elements * self.dest_stride, self.dest_stride)

    @property
    def read(self) -> slice:
        end = self.source + self.elements * self.source_stride
        return slice(self.source, end, self.source_stride)


_SECOND_CALLS = {
    "dest": Transfer(dest=3 * _COUNT),
    "source": Transfer(source=3 * _COUNT),
    "dest_stride": Transfer(dest_stride=3),
    "source_stride": Transfer(source_stride=3),
    "count": Transfer(elements=2 * _COUNT),
    "pe": Transfer(pe=2),
    # Each of these would continue the first call, were it not for one argument.
    "dest_gap": Transfer(dest=3 * _COUNT, source=_COUNT),
    "source_gap": Transfer(dest=_COUNT, source=3 * _COUNT),
    "continued_pe": Transfer(dest=_COUNT, source=_COUNT, pe=2),
}


class SimilarCalls(Tester):
    """A transfer goes by its own arguments, though all but one repeat or continue the last call's.

    A library may merge such calls, or keep what it worked out for the first. A quiet comes between
    them only where the second would else race with the first.
    """

    name = "similar_calls"
    subjects = _CALLS
    levels = ("host", "stream", "wg")
    min_pes = 3
    in_quick = False
    axes = Axes(
        call=Axis(_CALLS, routine=True),
        differs=Axis(tuple(_SECOND_CALLS), routine=True, meaning="what the second call changes"),
        pes=only_pes(3),
    )

    def objection(self, case: Case) -> str | None:
        if "stride" in case.differs and case.call not in _STRIDED:
            return f"{case.call} takes no strides"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return bool(case.values.get("threads", 64) == 64)

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call)
        caller, gets = plan.group().on(0), "get" in case.call
        dtype = "int" if case.call in _STRIDED else "mem"
        local = plan.buffer("local", dtype, _LENGTH, space=local_space(plan))
        remote = plan.buffer("remote", dtype, _LENGTH)
        dest, source = (local, remote) if gets else (remote, local)
        first, second = self._transfers(case)
        is_under_way = case.call == "get_nbi" or (not gets and second.pe == first.pe)
        for transfer in (first, second):
            if transfer is second and second.dest == first.dest and is_under_way:
                caller.quiet()
            arguments: list[Any] = [dest[transfer.written], source[transfer.read]]
            if case.call in _STRIDED:
                arguments += [transfer.dest_stride, transfer.source_stride]
            arguments.append(transfer.elements)
            if case.call == "put_signal":
                arguments += [signal := plan.signal(), 1, "add"]
                plan.expect(signal, on=transfer.pe, equals=1, rule="SIG-4")
            caller.call(case.call, *arguments, transfer.pe)
        caller.quiet()
        self._expect(plan, dest, source, gets, (first, second))

    def _transfers(self, case: Case) -> tuple[Transfer, Transfer]:
        """A strided call has gaps on both sides, or a library would treat it as contiguous."""
        first, second = Transfer(), _SECOND_CALLS[case.differs]
        if case.call not in _STRIDED:
            return first, second
        return _spread(first), _spread(second)

    def _expect(
        self, plan: Plan, dest: View, source: View, gets: bool, transfers: tuple[Transfer, ...]
    ) -> None:
        def final(pe: int) -> np.ndarray:
            contents = dest.of(pe).array().copy()
            for transfer in transfers:
                receiver, sender = (0, transfer.pe) if gets else (transfer.pe, 0)
                if receiver == pe:
                    contents[transfer.written] = source.of(sender).array()[transfer.read]
            return contents

        plan.expect(dest, on=plan.world, equals=final, rule="RMA-4" if gets else "RMA-1")


def _spread(transfer: Transfer) -> Transfer:
    return transfer._replace(
        dest=2 * transfer.dest,
        source=2 * transfer.source,
        dest_stride=2 * transfer.dest_stride,
        source_stride=2 * transfer.source_stride,
    )
