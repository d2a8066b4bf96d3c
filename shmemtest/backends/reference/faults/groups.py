"""Faults of a wave or workgroup routine that forgets to sync its own threads."""

from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.waves import Wave
from shmemtest.plan.routines import Routine

_HEAD_START = 2000  # microseconds by which the other waves are ahead of the one that does the work


class _MissingSync(Reference):
    """Omits a sync from the routines that have one of these `verbs` at this `level`."""

    verbs: tuple[str, ...]
    level = "wg"

    def omits_sync(self, routine: Routine) -> bool:
        return routine.traits.verb in self.verbs and routine.level == self.level


class _NoEntrySync(_MissingSync):
    def enter_together(self, routine: Routine, wave: Wave) -> Blocking[None]:
        if not self.omits_sync(routine):
            yield from super().enter_together(routine, wave)


class _NoExitSync(_MissingSync):
    def enter_together(self, routine: Routine, wave: Wave) -> Blocking[None]:
        yield from super().enter_together(routine, wave)
        if self.omits_sync(routine) and wave.number == 0:
            yield self.fabric.delay(_HEAD_START)

    def leave_together(self, routine: Routine, wave: Wave) -> Blocking[None]:
        if not self.omits_sync(routine):
            yield from super().leave_together(routine, wave)


@fault("group_sync", "put put_nbi tile_put", near={"moment": "entry", "level": "wg"})
class PutSkipsEntrySync(_NoEntrySync):
    """A workgroup's put reads its source before all waves have stored their parts of it."""

    verbs = ("put",)


@fault("group_sync", "put put_nbi tile_put", near={"moment": "exit", "level": "wg"})
class PutSkipsExitSync(_NoExitSync):
    """Some waves return from a workgroup's put while another still reads its source."""

    verbs = ("put",)


@fault("group_sync", "get get_nbi tile_get", near={"moment": "entry", "level": "wg"})
class GetSkipsEntrySync(_NoEntrySync):
    """A workgroup's get writes its destination while late waves still use it."""

    verbs = ("get",)


@fault("group_sync", "get get_nbi tile_get", near={"moment": "exit", "level": "wave"})
class WaveGetSkipsExitSync(_NoExitSync):
    """Some threads return from a wave's get before the others have written their parts."""

    verbs, level = ("get",), "wave"


@fault("group_sync", "put_signal*")
class PutSignalSkipsEntrySync(_NoEntrySync):
    """A workgroup's put-with-signal sends its source before all waves have stored it."""

    verbs = ("put_signal",)


@fault("group_sync", "barrier_all team_barrier")
class BarrierSkipsEntrySync(_NoEntrySync):
    """A workgroup's barrier tells the other PEs when its first wave has come."""

    verbs = ("barrier_all", "team_barrier")


@fault("group_sync", "sync_all", near={"moment": "entry", "level": "wg", "call": "sync_all"})
class SyncAllSkipsEntrySync(_NoEntrySync):
    """A workgroup's sync_all tells the other PEs when its first wave has come."""

    verbs = ("sync_all",)


@fault("group_sync", "sync_all team_sync", near={"moment": "exit", "level": "wg"})
class SyncSkipsExitSync(_NoExitSync):
    """In a workgroup's sync, only the first wave waits for the other PEs."""

    verbs = ("sync_all", "team_sync")


@fault("group_sync", "broadcast tile_broadcast", near={"moment": "exit", "level": "wg"})
class BroadcastSkipsExitSync(_NoExitSync):
    """Some waves return from a workgroup's broadcast before its data has come."""

    verbs = ("broadcast",)


@fault("group_sync", "sum_reduce", near={"moment": "entry", "level": "wg"})
class ReduceSkipsEntrySync(_NoEntrySync):
    """A workgroup's reduction reads its source before all waves have stored it."""

    verbs = ("reduce",)
