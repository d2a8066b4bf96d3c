"""Axes and steps that several families of testers share."""

from shmemtest.api import TEAM_SHAPES, Axis, Callers, Case, Plan, Team

# Nothing, one, and either side of the widths that copies are cut into: vector, wave, workgroup,
# page and message. The largest is odd and past 1 MiB for any type.
EDGES = (1, 0, 2, 3, 15, 16, 17, 31, 33, 63, 64, 65, 255, 257, 1023, 1025, 4097, 65537, 1048579)
COUNTS = Axis(EDGES, hard=(33, 4099, 0))
OFFSETS = Axis((0, 1, 3), hard=(1, 0), high=4096)
TEAMS = Axis(TEAM_SHAPES, hard=("world", "world", "tail"))
ROOTS = Axis(range, hard=(1, 2, 0), high=255)
LATE = Axis(("nobody", "first", "last"))
SWITCH = Axis((False, True))


def arrive(members: Callers, team: Team, late: str) -> None:
    """Sync, as the rules ask before a collective, and then hold one member back."""
    members.sync(team)
    if late != "nobody":
        members.only(team[0 if late == "first" else -1]).delay()


def peer_of(plan: Plan, case: Case, pe: int) -> int:
    """The PE that `pe` aims at, by the case's `peer` axis."""
    return (pe + {"next": 1, "self": 0, "previous": -1}[case.peer]) % plan.pes


def aiming_at(plan: Plan, case: Case, pe: int) -> int:
    """The PE that aims at `pe`."""
    return (2 * pe - peer_of(plan, case, pe)) % plan.pes


PEERS = Axis(("next", "self", "previous"))
