"""A heap that is larger than libraries give by default."""

from collections.abc import Sequence
from typing import Any

from shmemtest.api import Axes, Axis, Case, Nonzero, Plan, Unsupported

from ..common import only_pes
from ..one_sided import local_space
from .heap import HeapTester, expect_from_previous, granted

_MIB = 1 << 20


class HeapSize(HeapTester):
    """The heap is as large as its setting says, in bytes or with a fraction and a suffix."""

    name = "heap_size"
    subjects = ("malloc",)
    # All are 768 MiB: more than libraries give by default. The memory is never touched.
    _SETTINGS = {"bytes": "805306368", "suffix": "768m", "fraction": "0.75G"}
    _BLOCKS, _BLOCK_BYTES = 48, 16 * _MIB
    axes = Axes(
        written_as=Axis(
            tuple(_SETTINGS), quick=("bytes",), meaning="how the heap-size variable is written"
        ),
        started=Axis(
            ("plainly",), full=("after_mpi", "for_threads"), meaning="how the library is started"
        ),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """Each way to start has to read the settings."""
        return [{"started": self.axes["started"].every()}]

    def build(self, plan: Plan, case: Case) -> None:
        if case.written_as != "bytes" and plan.contract.version < "1.5":
            raise Unsupported("before OpenSHMEM 1.5 the heap's size is a number of bytes")
        setting = self._SETTINGS[case.written_as]
        plan.own_launch(heap_size=setting)
        if case.started == "after_mpi":
            plan.mpi_first()
        group = plan.host_threads(1)[0] if case.started == "for_threads" else plan.group()
        everyone = group.everyone
        blocks = plan.register("int64", self._BLOCKS, name="blocks")
        with everyone.repeat(self._BLOCKS) as number:
            everyone.malloc(self._BLOCK_BYTES, into=blocks[number])
        with everyone.repeat(self._BLOCKS) as number:
            everyone.free(blocks[number])
        # The runner's buffers and the allocator's own needs may take a share.
        enough = Nonzero(f"16 MiB blocks in a heap of {setting}", self._BLOCKS * 3 // 4)
        plan.expect_that(enough, blocks, on=plan.world, rule="MEM-8")


class HeapSeams(HeapTester):
    """A transfer is whole where it crosses from one piece of a large heap into the next.

    Libraries map and register their heaps in pieces whose size is a power of two. The one block
    begins a little way into the heap, so each transfer covers the megabytes before such an offset.
    """

    name = "heap_seams"
    subjects = ("put", "get", "put_nbi", "get_nbi")
    in_quick = False
    _SEAMS = (256 * _MIB, 512 * _MIB, 1024 * _MIB)
    _BEFORE, _AFTER = 4 * _MIB + 5, 4096
    axes = Axes(
        calls=Axis(("blocking",), full=("nbi",), meaning="the form of the puts and gets"),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        if not plan.contract.large_heap:
            raise Unsupported("the backend does not start the library with a large heap")
        plan.own_launch(heap_room=self._SEAMS[-1])
        suffix = "_nbi" if case.calls == "nbi" else ""
        everyone, size = plan.group().everyone, self._BEFORE + self._AFTER
        source = plan.source("mem", size, space=local_space(plan))
        block = granted(everyone, everyone.malloc(self._SEAMS[-1] + self._AFTER))
        for seam in self._SEAMS:
            there = everyone.calc(block, "add", seam - self._BEFORE).pointee("mem", size)
            fetched = plan.dest("mem", size, space=local_space(plan))
            everyone.call(f"put{suffix}", there, source, size, plan.next_pe)
            everyone.barrier_all()
            expect_from_previous(everyone, there, source, "RMA-5" if suffix else "RMA-1")
            everyone.call(f"get{suffix}", fetched, there, size, plan.next_pe)
            everyone.barrier_all()
            plan.expect(
                fetched, on=plan.world, equals=source.of, rule="RMA-5" if suffix else "RMA-4"
            )
        everyone.free(block)
