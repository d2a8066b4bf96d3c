"""The interface of one collective call, which every tester of collectives uses.

Each collective has a subclass of `CollectiveCall` in the file of its name, such as allgather.py.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from shmemtest.api import Callers, Plan, Team, View

from ..common import REUSED_ELEMENTS


class Expected(NamedTuple):
    """A part of a destination, the PEs to check it on, and its values, as `plan.expect` takes."""

    view: View
    on: Iterable[int]
    equals: Any


class Buffers:
    """Allocates the buffers of a call, with the element type and placement that a case asks for.

    A placement holds keyword arguments of `plan.buffer`, such as `space` and `offset`.
    """

    def __init__(
        self,
        plan: Plan,
        dtype: str,
        source_placement: dict[str, Any] | None = None,
        dest_placement: dict[str, Any] | None = None,
    ) -> None:
        self.plan, self.dtype = plan, dtype
        self._source_placement = source_placement or {}
        self._dest_placement = dest_placement or {}

    def source(self, count: int, **fill: Any) -> View:
        return self.plan.source(self.dtype, count, **self._source_placement, **fill)

    def dest(self, count: int) -> View:
        return self.plan.dest(self.dtype, count, **self._dest_placement)


class CollectiveCall:
    """One call of a collective on a team.

    A subclass allocates the buffers in its constructor, makes the call in `call`, and says in
    `expected` what the members must then hold. `rule` names the rule that demands it.
    """

    team: Team
    source: View
    dest: View
    rule: str

    def call(self, members: Callers, **options: Any) -> None:
        """Add the call to the members' steps. The options are the routine's, such as `ctx`."""
        raise NotImplementedError

    def expected(self, seen: View) -> Iterator[Expected]:
        """What `seen`, which is the destination or a snapshot of it, must hold after the call."""
        raise NotImplementedError

    def expect(self, plan: Plan, seen: View) -> None:
        """Add all that `expected` yields to the plan's expectations."""
        plan.checks(self.rule, "COL-18")
        for view, pes, values in self.expected(seen):
            plan.expect(view, on=pes, equals=values, rule=self.rule)

    def check(self, members: Callers, **options: Any) -> None:
        """Make the call. As soon as it returns, overwrite its source and check its destination."""
        plan = members.plan
        self.call(members, **options)
        if self.source is not self.dest:
            reused = self.source[-REUSED_ELEMENTS:]
            junk = plan.buffer("junk", reused.dtype.name, reused.size)
            members.overwrite(reused, junk)
            plan.expect(reused, on=self.team, equals=junk.of, rule="COL-5")
        self.expect(plan, members.snapshot(self.dest))
