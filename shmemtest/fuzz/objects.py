"""Turns what a generated program does to blocks, contexts and teams into a plan's steps."""

from shmemtest.fuzz.happens_before import DEFAULT
from shmemtest.fuzz.one_sided import OneSidedLowering
from shmemtest.fuzz.program import TEAM_CONTEXT, Operation
from shmemtest.fuzz.writer import CONTEXT_OPTIONS


class ObjectLowering(OneSidedLowering):
    """Adds the operations that make, change and release objects. A first use makes one too."""

    def allocate(self, op: Operation) -> None:
        for variable, _ in op.places:
            if op.call:
                self.storage.allocate(variable, op.call)
            else:
                self.storage[variable]  # its first use allocates it

    def heap(self, op: Operation) -> None:
        assert op.dest
        self.storage.change(op, op.dest.variable)

    def refusal(self, op: Operation) -> None:
        assert op.dest
        self.storage.ask_too_much(op, op.dest.variable)

    def create(self, op: Operation) -> None:
        """Makes a context or a team."""
        writer = self.writer
        if op.call == "ctx_create":
            writer.context(self.pe_and_peer(op)[0], writer.context_number(op, "quiet"))
        elif writer.on_host and (key := writer.team_key(op.members)):
            writer.team(key)

    def retire(self, op: Operation) -> None:
        """Destroys a context or a team."""
        if op.call == "ctx_destroy":
            self.writer.destroy_context(self.pe_and_peer(op)[0], op.ctx)
        else:
            self.writer.destroy_team(self.writer.team_key(op.members))

    def ask(self, op: Operation) -> None:
        """Has a team's members ask for their ranks, in it and in another team that is alive."""
        writer, key = self.writer, self.writer.team_key(op.members)
        if not (writer.on_host and key and not key.as_set and writer.offers("team_translate_pe")):
            return
        team = writer.team(key)
        members = writer.everyone.only(team)
        if op.call == "team_my_pe":
            self.plan.expect(members.team_my_pe(team), on=team, equals=team.rank, rule="TEAM-2")
        elif op.call == "team_n_pes":
            self.plan.expect(members.team_n_pes(team), on=team, equals=len(team), rule="TEAM-2")
        else:
            others = [each for each in writer.split_teams() if each is not team] or [team]
            other, rank = others[op.noise % len(others)], op.peer % len(team)
            both = [pe for pe in team if pe in other]
            if both:
                found = members.only(both).team_translate_pe(team, rank, other)
                due = other.rank(team[rank]) if team[rank] in other else -1
                self.plan.expect(found, on=both, equals=due, rule="TEAM-8")

    def cycle(self, op: Operation) -> None:
        """Makes an object and releases it, many times over, while the program's others live on."""
        writer, everyone = self.writer, self.writer.everyone
        if not (writer.on_host and writer.offers(op.call)):
            return
        if op.call == "malloc":
            with everyone.repeat(op.rounds):
                block = everyone.malloc(max(1, op.elements))
                everyone.require(block, "ne", 0, "the library refused an allocation, as it may")
                everyone.free(block)
        elif op.call == "ctx_create" and op.ctx not in (DEFAULT, TEAM_CONTEXT):
            callers = writer.on[self.pe_and_peer(op)[0]]
            options = CONTEXT_OPTIONS[(op.ctx - 1) % len(CONTEXT_OPTIONS)]
            with callers.repeat(op.rounds):
                callers.ctx_destroy(callers.new_context(options))
        elif op.call == "team_split_strided" and (key := writer.team_key(op.members)):
            with everyone.repeat(op.rounds):
                team = writer.split(key._replace(nested=False))
                everyone.only(team).team_destroy(team)
