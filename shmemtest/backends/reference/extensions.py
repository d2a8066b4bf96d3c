"""The reference library's part of the routine table that only some vendor has."""

from shmemtest.backends.reference.collectives import Collectives
from shmemtest.backends.reference.core import Context, Form, Membership
from shmemtest.backends.reference.fabric import Blocking, Misuse


class Extensions(Collectives):
    def group_fence(self, call: Form) -> None:
        self.fence(call)

    def group_quiet(self, call: Form) -> None:
        self.quiet(call)

    def flush(self, call: Form) -> None:
        """It does more than it must."""
        self.quiet(call)

    def give_smem(self, call: Form) -> None:
        """It has no use for the memory."""

    release_smem = give_smem

    def mc_ptr(self, call: Form, team: Membership | None, address: int) -> int:
        """No team has multicast."""
        return 0

    def warpgroup_barrier(self, call: Form, team: Membership | None) -> Blocking[None]:
        return self.collective(self.team_barrier, call, team)

    def tile_warpgroup_put(self, call: Form, *operands: int) -> None:
        self.tile_put(call, *operands)

    def tile_warpgroup_get(self, call: Form, *operands: int) -> None:
        self.tile_get(call, *operands)

    # A queue pair is a context that is never destroyed.

    def qp_create(self, call: Form, count: int, out: int) -> int:
        for place in range(count):
            number = self._new_number()
            self.queue_pairs[number] = Context(number, self.world)
            self.fabric.store(out + 4 * place, 4, number)
        return 0

    def on_queue_pair(self, call: Form, qp: int) -> Form:
        if qp not in self.queue_pairs:
            raise Misuse("the queue pair was never made (QP-1)")
        return call._replace(ctx=self.queue_pairs[qp])

    def qp_transfer(self, call: Form, *operands: int) -> int | None:
        """Each is its namesake, with a queue pair as the last operand."""
        method = getattr(self, call.routine.traits.verb.removeprefix("qp_"))
        result: int | None = method(self.on_queue_pair(call, operands[-1]), *operands[:-1])
        return result

    qp_put = qp_get = qp_p = qp_g = qp_put_signal = qp_signal_op = qp_transfer

    def qp_quiet(self, call: Form, pe: int, qps: int, count: int) -> None:
        for place in range(count):
            self.quiet(self.on_queue_pair(call, self.fabric.load(qps + 4 * place, 4)))

    def qp_fence(self, call: Form, pe: int, qps: int, count: int) -> None:
        for place in range(count):
            self.fence(self.on_queue_pair(call, self.fabric.load(qps + 4 * place, 4)))
