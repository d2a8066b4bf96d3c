"""The reference library's versions of routines that only some vendors have."""

from shmemtest.backends.reference.collectives import Collectives
from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking, Misuse


class Extensions(Collectives):
    """NVSHMEM's group ordering, shared memory, multicast, warpgroups and queue pairs."""

    def group_fence(self, call: CallInfo) -> None:
        self.fence(call)

    def group_quiet(self, call: CallInfo) -> None:
        self.quiet(call)

    def flush(self, call: CallInfo) -> None:
        """A quiet does all that a flush must, and more."""
        self.quiet(call)

    def give_smem(self, call: CallInfo) -> None:
        """Do nothing, since this library has no use for shared memory."""

    release_smem = give_smem

    def mc_ptr(self, call: CallInfo, team: TeamState | None, address: int) -> int:
        """Return null, since no team here has multicast."""
        return 0

    def warpgroup_barrier(self, call: CallInfo, team: TeamState | None) -> Blocking[None]:
        return self.collective(self.team_barrier, call, team)

    def tile_warpgroup_put(self, call: CallInfo, *operands: int) -> None:
        self.tile_put(call, *operands)

    def tile_warpgroup_get(self, call: CallInfo, *operands: int) -> None:
        self.tile_get(call, *operands)

    # A queue pair is a context that is never destroyed.

    def qp_create(self, call: CallInfo, count: int, out: int) -> int:
        for place in range(count):
            number = self._new_number()
            self.queue_pairs[number] = ContextState(number, self.world)
            self.fabric.store(out + 4 * place, 4, number)
        return 0

    def on_queue_pair(self, call: CallInfo, qp: int) -> CallInfo:
        if qp not in self.queue_pairs:
            raise Misuse("the queue pair was never made (QP-1)")
        return call._replace(ctx=self.queue_pairs[qp])

    def qp_transfer(self, call: CallInfo, *operands: int) -> int | None:
        """Make the plain call of the same name, on the queue pair that is the last operand."""
        method = getattr(self, call.routine.traits.verb.removeprefix("qp_"))
        result: int | None = method(self.on_queue_pair(call, operands[-1]), *operands[:-1])
        return result

    qp_put = qp_get = qp_p = qp_g = qp_put_signal = qp_signal_op = qp_transfer

    def qp_quiet(self, call: CallInfo, pe: int, qps: int, count: int) -> None:
        for place in range(count):
            self.quiet(self.on_queue_pair(call, self.fabric.load(qps + 4 * place, 4)))

    def qp_fence(self, call: CallInfo, pe: int, qps: int, count: int) -> None:
        for place in range(count):
            self.fence(self.on_queue_pair(call, self.fabric.load(qps + 4 * place, 4)))
