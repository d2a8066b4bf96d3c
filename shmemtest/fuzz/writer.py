"""Adds to a plan the contexts, teams, flags and syncs that a generated program needs."""

from collections.abc import Collection
from typing import NamedTuple

from shmemtest.api import Callers, Group, Team, Unsupported, View
from shmemtest.fuzz.happens_before import DEFAULT, HappensBefore
from shmemtest.fuzz.program import TEAM_CONTEXT, Handover, Members, Operation
from shmemtest.plan.rules import RULES

_FLAGS = 4  # so many share one buffer
CONTEXT_OPTIONS = ("none", "private", "serialized")


class TeamKey(NamedTuple):
    """What tells a program's teams and active sets apart."""

    pes: range
    as_set: bool = False
    copy: int = 0
    nested: bool = False


class Writer:
    """Writes them for one host thread or workgroup of every PE.

    Each is made when an operation first needs it, so a shrunk program has no others.
    """

    def __init__(self, group: Group, *, alone: bool) -> None:
        self.plan, self.everyone, self.alone = group.plan, group.everyone, alone
        self.on: list[Callers] = [group.on(pe) for pe in self.plan.world]
        self.model = HappensBefore(self)
        self.on_host = alone and self.plan.level == "host"
        """Whether it may make collective calls of the whole job, such as malloc, as it goes."""
        self.offers = self.everyone.offers
        self._contexts: dict[tuple[int, int], View] = {}
        self._teams: dict[TeamKey, Team] = {}
        self._context_teams: dict[tuple[int, int], Team] = {}  # by PE and context
        self._counters: dict[tuple[int, int, str], tuple[View, int]] = {}  # with their counts
        self._words: dict[tuple[str, str], list[View]] = {}

    def owes(self, rule: str) -> bool:
        """Whether the library promises to keep this rule, at the plan's level."""
        contract = self.plan.contract
        waived = contract.waived_rules.keys() & {rule, f"{self.plan.level}:{rule}"}
        return not waived and RULES[rule].since <= contract.version

    def space(self, wanted: str) -> str:
        return wanted if wanted in self.plan.contract.spaces else "heap"

    def word(self, dtype: str, space: str = "heap", name: str = "flag") -> View:
        """Returns a zeroed symmetric word that nothing else uses."""
        spare = self._words.setdefault((dtype, self.space(space)), [])
        if not spare:
            words = self.plan.buffer(name, dtype, _FLAGS, space=self.space(space), fill=0)
            spare += (words[number] for number in reversed(range(_FLAGS)))
        return spare.pop()

    # Contexts

    def context_number(self, op: Operation, family: str, dtype: str = "") -> int:
        """Returns the context on which the operation's PE calls, which may be the default one."""
        usable = op.ctx and self.offers("ctx_create") and self.offers(family, dtype, ctx=True)
        if not usable or op.ctx != TEAM_CONTEXT:
            return op.ctx if usable else DEFAULT
        pe, peer, key = op.pe % self.plan.pes, op.peer % self.plan.pes, self.team_key(op.members)
        if not (key and key.copy and self.offers("team_create_ctx") and pe in key.pes):
            return DEFAULT
        ctx = TEAM_CONTEXT + key.copy
        team = self._context_teams.setdefault((pe, ctx), self.team(key))
        return ctx if peer in team else DEFAULT

    def context(self, pe: int, ctx: int) -> View | None:
        if ctx != DEFAULT and (pe, ctx) not in self._contexts:
            options = CONTEXT_OPTIONS[(ctx - 1) % len(CONTEXT_OPTIONS)]
            team = self._context_teams.get((pe, ctx))
            self._contexts[pe, ctx] = self.on[pe].new_context(options, team)
        return self._contexts.get((pe, ctx))

    def rank(self, pe: int, ctx: int, peer: int) -> int:
        """Returns the number that `peer` has on this context of `pe`."""
        team = self._context_teams.get((pe, ctx))
        return team.rank(peer) if team else peer

    def destroy_context(self, pe: int, ctx: int) -> None:
        self._context_teams.pop((pe, ctx), None)
        if handle := self._contexts.pop((pe, ctx), None):
            if not self.owes("CTX-4"):
                self.on[pe].quiet(ctx=handle)
            self.on[pe].ctx_destroy(handle)
            self.model.completed(pe, ctx)

    # Teams

    def team_key(self, members: Members) -> TeamKey | None:
        """Returns the team or active set of these members; None if they cannot be grouped."""
        pes, contract = members.among(self.plan.pes), self.plan.contract
        # Only one thread of a PE at a time may be in a collective of an active set.
        as_set = self.alone and self.offers("set_barrier") and pes.step.bit_count() == 1
        as_team = contract.offers("team_split_strided")
        if as_set and (members.active_set or not as_team):
            return TeamKey(pes, as_set=True)
        if as_team and self.on_host:
            return TeamKey(pes, copy=members.copy, nested=members.nested)
        return TeamKey(pes) if as_team or (self.alone and pes == self.plan.world) else None

    def team(self, key: TeamKey) -> Team:
        if key not in self._teams:
            if key.as_set or (self.alone and key == TeamKey(self.plan.world)):
                self._teams[key] = Team(key.pes, None if key.as_set else "world")
            elif self.on_host:
                self._teams[key] = self.split(key)
            else:
                self._teams[key] = self.plan.team(key.pes)
        return self._teams[key]

    def split_teams(self) -> list[Team]:
        """Returns those that have been split and not destroyed, the oldest first."""
        return [team for team in self._teams.values() if isinstance(team.handle, View)]

    def split(self, key: TeamKey) -> Team:
        pes, parent = key.pes, Team(self.plan.world, "world")
        for other in self.split_teams() if key.nested else ():
            parent = other if all(pe in other for pe in pes) else parent
        handle, callers = self.plan.handle(), self.everyone.only(parent)
        triplet = (parent.rank(pes[0]), max(1, pes.step // parent.members.step), len(pes))
        contexts = 1 if key.copy else -1
        status = callers.team_split_strided(parent, *triplet, contexts, handle, may_fail=True)
        callers.require(status, "eq", 0, "the library refused a team, as it may")
        return Team(pes, handle)

    def destroy_team(self, key: TeamKey | None) -> None:
        if self.on_host and key in self._teams and isinstance(self._teams[key].handle, View):
            team = self._teams.pop(key)
            for (pe, ctx), own in list(self._context_teams.items()):
                if own is team:
                    self.destroy_context(pe, ctx)
            self.everyone.only(team).team_destroy(team)

    def finish(self) -> None:
        for (_, receiver, _), (word, count) in self._counters.items():
            self.plan.expect(word, on=receiver, equals=count, rule="AMO-2")
        for pe, ctx in list(self._contexts):
            self.destroy_context(pe, ctx)
        for pe, ctx in self.model.unfinished():
            self.quiet(pe, ctx)
        for key in list(self._teams):
            self.destroy_team(key)

    # What the model asks for

    def fence(self, pe: int, ctx: int) -> None:
        self.on[pe].fence(ctx=self.context(pe, ctx))

    def quiet(self, pe: int, ctx: int) -> None:
        self.on[pe].quiet(ctx=self.context(pe, ctx))

    def can_fence(self, op: Operation, ctx: int) -> bool:
        own = ctx != DEFAULT
        flags = not own or self.offers("atomic_set", Handover().dtype, ctx=True)
        return flags and self.offers("fence", ctx=own) and self.owes("ORD-1")

    def relies_on(self, rule: str) -> None:
        if not self.owes(rule):
            self.plan.checks(rule)  # which gives the library's reason

    def flag(self, op: Operation, sender: int, receiver: int, ctx: int) -> bool:
        way, _, dtype, space = op.handover
        noise, own = op.noise >> 32, ctx != DEFAULT
        if not (self.offers("atomic_set", dtype, ctx=own) and self.offers("wait_until", dtype)):
            dtype = Handover().dtype
        atomics = self.offers("atomic_set", dtype) and self.offers("wait_until", dtype)
        signals = self.offers("signal_op") and self.offers("signal_wait_until")
        if way == "counter" and not own and atomics and self.offers("atomic_inc", dtype):
            self._count_up(sender, receiver, dtype, space)
            return True
        if signals and not own and (way == "signal_wait_until" or not atomics):
            flag, value = self.word(self.plan.contract.signal_type, space), 1
            self.on[sender].signal_op(flag, value, "set", receiver)
            self.on[receiver].signal_wait_until(flag, "eq", value)
        elif atomics:
            flag, kind = self.word(dtype, space), self.plan.dtype(dtype)
            value = (1, 1, 1 << 8 * kind.size - 2, -1 if kind.signed else 3)[noise % 4]
            beyond = ("gt", 0) if value > 0 else ("lt", 0)
            reached = ("ge" if value > 0 else "le", value)
            cmp, bound = (("eq", value), ("ne", 0), beyond, reached)[noise // 4 % 4]
            rank = self.rank(sender, ctx, receiver)
            self.on[sender].atomic_set(flag, value, rank, ctx=self.context(sender, ctx))
            waiter = self.on[receiver]
            if way == "test" and self.offers("test", dtype) and self.plan.level != "stream":
                with waiter.until():
                    waiter.leave_if(waiter.test(flag, cmp, bound), "ne", 0)
            else:
                waiter.wait_until(flag, cmp, bound)
        else:
            return False
        self.plan.expect(flag, on=receiver, equals=value, rule="ORD-3")
        return True

    def _count_up(self, sender: int, receiver: int, dtype: str, space: str) -> None:
        """Uses one word for all flags between two PEs. A later count vouches for an earlier one."""
        key = sender, receiver, dtype
        word, count = self._counters.get(key) or (self.word(dtype, space, "counter"), 0)
        self._counters[key] = word, count + 1
        self.on[sender].atomic_inc(word, receiver)
        self.on[receiver].wait_until(word, "ge", count + 1)

    def meet(self, op: Operation, pes: Collection[int], *, complete: bool) -> Collection[int]:
        key = self.team_key(op.members)
        if key is None or not all(pe in key.pes for pe in pes):
            key = self.team_key(Members(active_set=op.members.active_set))
        if self.alone and (key is None or (key.pes == self.plan.world and op.noise & 1)):
            self.everyone.call("barrier_all" if complete else "sync_all")
            return self.plan.world
        if key is None:
            return self._meet_by_flags(op, list(pes), complete=complete)
        team = self.team(key)
        members = self.everyone.only(team)
        (members.barrier if complete else members.sync)(team)
        return team.members

    def _meet_by_flags(self, op: Operation, pes: list[int], *, complete: bool) -> list[int]:
        """Builds a barrier from flags, for one of several threads in a library without teams."""
        for pe in pes if complete else ():
            self.quiet(pe, DEFAULT)
        inwards = [(pe, pes[0]) for pe in pes[1:]]
        for sender, receiver in (*inwards, *(pair[::-1] for pair in inwards)):
            if not self.flag(op, sender, receiver, DEFAULT):
                raise Unsupported("the library has neither teams nor flags")
        for pe in pes if inwards else ():
            self.quiet(pe, DEFAULT)
        return pes
