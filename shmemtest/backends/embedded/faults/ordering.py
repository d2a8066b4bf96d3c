"""Faults of ordering, completion and synchronisation."""

from shmemtest.backends.embedded.core import Call, Team
from shmemtest.backends.embedded.fabric import Blocking
from shmemtest.backends.embedded.faults.catalogue import fault
from shmemtest.backends.embedded.library import Reference


@fault("D", "barrier_all")
class BarrierHangs(Reference):
    """The last PE never leaves barrier_all."""

    def barrier_all(self, call: Call, team: Team) -> Blocking[None]:
        yield from super().barrier_all(call, team)
        yield lambda: self.pe != self.pes - 1


@fault("H", "team_wait")
class TeamWaitDoesNothing(Reference):
    """The team-wide wait on a stream returns at once."""

    def team_wait(self, call: Call, team: Team) -> Blocking[None]:
        yield from ()
