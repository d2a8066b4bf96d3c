"""Making, querying and destroying contexts, and PE numbers on a team's context."""

from contextlib import ExitStack
from itertools import cycle

from shmemtest.api import (
    DEVICE_LEVELS,
    HANDLE_KINDS,
    TEAM_SHAPES,
    Axes,
    Axis,
    Callers,
    Case,
    Plan,
    Seen,
    Team,
    Tester,
)

from ..common import only_pes
from ..pools import expect_no_leak, expect_recovery
from ..teams.teams import check_numbering, split

OPTIONS = Axis(
    ("none", "private", "serialized", "nostore"),
    routine=True,
    meaning="the option that a context is created with",
)
_MOST_TRIED = 1024


class ContextTester(Tester):
    """The base of testers of contexts, which the host or a whole workgroup creates."""

    subjects: tuple[str, ...] = ("ctx_create", "ctx_destroy")
    levels: tuple[str, ...] = ("host", "wg")


class ContextOptions(ContextTester):
    """Contexts with any option carry data side by side, and destroying one completes it."""

    name = "context"
    surrounded = True
    axes = Axes(
        options=OPTIONS,
        contexts=Axis((1, 3), low=1, high=1024, meaning="contexts that are alive at once"),
        call=("put_nbi", "put", "get_nbi"),
        count=(17, 65537),
        pes=only_pes(2, 1, 3),
    )
    aliases = {"HostCtxCreate": "host"}

    def build(self, plan: Plan, case: Case) -> None:
        everyone, shape = plan.group().everyone, (case.contexts, case.count)
        source, dest = plan.source("mem", shape), plan.dest("mem", shape)
        with ExitStack() as alive:
            for number in range(case.contexts):
                everyone.call(
                    case.call,
                    dest[number],
                    source[number],
                    case.count,
                    plan.next_pe,
                    ctx=alive.enter_context(everyone.context(case.options)),
                )
        gets = case.call == "get_nbi"
        if not gets:
            everyone.sync_all()
        plan.expect(
            everyone.snapshot(dest),
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="CTX-4",
        )


class TeamContext(ContextTester):
    """On a team's context, PE numbers are ranks in that team."""

    name = "team_context"
    surrounded = True
    subjects = ("team_create_ctx", "ctx_destroy")
    levels = ("host", *DEVICE_LEVELS)
    axes = Axes(
        call=Axis(("put", "put_nbi", "get", "get_nbi", "p", "g", "atomic_swap"), routine=True),
        team=Axis(TEAM_SHAPES, hard=("tail", "tail")),
        parent=Axis(("world", "tail"), meaning="the team that the context's team is split from"),
        options=Axis(OPTIONS.listed(0), meaning=OPTIONS.meaning),
    )
    aliases = {
        **{f"TeamCtx{c}": f"thread/call={c}" for c in ("put", "put_nbi", "get", "get_nbi")},
        "TeamCtxInfra": "wg/team=copy",
        "TeamCtxInfraSingle": "wg/team=last",
        "teamctxsingleinfra": "wg/team=last",
        "TeamCtxInfraBlock": "wg/team=tail",
        "teamctxblockinfra": "wg/team=tail",
        "TeamCtxInfraOddEven": "wg/team=odd",
        "teamctxoddeveninfra": "wg/team=odd",
        "TeamCtxSubsetParentInfra": "wg/parent=tail",
    }

    def objection(self, case: Case) -> str | None:
        if case.parent == "tail" and case.pes < 3:
            return "a split of a split needs at least 3 PEs"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        scalar = case.call in ("p", "g", "atomic_swap")
        return not (scalar and case.level in ("wave", "wg")) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        host, teams = plan.host().everyone, [Team(plan.world, "world")]
        for shape in (case.parent, case.team):
            if shape != "world":
                teams.append(split(host, teams[-1], shape, config=1))
        team = teams[-1]
        members = plan.group().on(team)
        count = 17 if case.call.startswith(("put", "get")) else 1
        source, dest = plan.source("long", count), plan.dest("long", count)

        def following(pe: int) -> int:
            return (team.rank(pe) + 1) % len(team)

        with members.context(case.options, team) as ctx:
            seen = dest
            if case.call == "g":
                seen = members.g(source, following, ctx=ctx)
            elif count == 1:
                members.call(case.call, dest, lambda pe: source.of(pe).array(), following, ctx=ctx)
            else:
                members.call(case.call, dest, source, count, following, ctx=ctx)
            members.quiet(ctx=ctx)
        step = 1 if case.call.startswith("g") else -1
        plan.expect(
            seen,
            on=team,
            equals=lambda pe: source.of(team[(team.rank(pe) + step) % len(team)]),
            rule="CTX-1",
        )
        host = plan.host().everyone
        for made in reversed(teams[1:]):
            host.only(made).team_destroy(made)


class ContextsAtOnce(ContextTester):
    """Workgroups hold contexts of different teams at once, and each numbers PEs by its own team."""

    name = "contexts_at_once"
    subjects = ("team_create_ctx", "ctx_destroy")
    levels = ("wg",)
    concurrent = True
    min_pes = 3
    axes = Axes(pes=only_pes(3))
    _SHAPES = ("copy", "tail", "even")  # so that neighbours in a grid of two columns differ
    _BYTES, _HELD_MICROSECONDS = 17, 2000

    def build(self, plan: Plan, case: Case) -> None:
        teams = [plan.team(shape, contexts=case.groups) for shape in self._SHAPES]
        for group, team in zip(plan.groups(), cycle(teams)):
            self._put_to_next_rank(group.on(team), team)

    def _put_to_next_rank(self, members: Callers, team: Team) -> None:
        plan = members.plan
        source, dest = plan.source("mem", self._BYTES), plan.dest("mem", self._BYTES)

        def next_rank(pe: int) -> int:
            return (team.rank(pe) + 1) % len(team)

        with members.context(team=team) as ctx:
            members.delay(self._HELD_MICROSECONDS)
            members.at("thread").put(dest, source, self._BYTES, next_rank, ctx=ctx)
            members.quiet(ctx=ctx)
        plan.expect(
            dest, on=team, equals=lambda pe: source.of(team[team.rank(pe) - 1]), rule="CTX-1"
        )


class SharedContext(ContextTester):
    """On a context of the shared team, PE numbers are ranks in that team."""

    name = "shared_context"
    subjects = ("team_create_ctx", "ctx_destroy")
    axes = Axes(pes=only_pes(2, 3))
    aliases = {"TeamCtxSharedInfra": "wg"}

    def build(self, plan: Plan, case: Case) -> None:
        host = plan.host().everyone
        beyond = host.calc(host.team_my_pe("shared"), "add", 1)
        following = host.calc(beyond, "mod", host.team_n_pes("shared"))
        in_world = host.team_translate_pe("shared", following, "world")
        own, got = plan.source("long", 1, fill=lambda pe: pe), plan.dest("long", 1, fill=-1)
        fetched = plan.register()
        everyone = plan.group().everyone
        with everyone.context(team=Team(plan.world, "shared")) as ctx:
            everyone.get(got, own, 1, following, ctx=ctx)
        everyone.snapshot(got[0], into=fetched)
        plan.ignore(got)
        error = plan.host().everyone.calc(fetched, "sub", in_world)
        plan.expect(error, on=plan.world, equals=0, rule="CTX-1")


class ContextTeam(ContextTester):
    """ctx_get_team gives the team that a context was made from, or else the world."""

    name = "context_team"
    subjects = ("ctx_get_team",)
    levels = ("host",)
    axes = Axes(
        context=Axis(
            ("default", "created", *TEAM_SHAPES[:3]),
            meaning="the context: of no team, or of a team of this shape",
        ),
        pes=only_pes(2, 3),
    )

    def objection(self, case: Case) -> str | None:
        return "team tail needs 2 PEs" if case.context == "tail" and case.pes < 2 else None

    def build(self, plan: Plan, case: Case) -> None:
        on_team = case.context in TEAM_SHAPES
        team = plan.team(case.context, contexts=1) if on_team else Team(plan.world, "world")
        members, handle = plan.group().on(team), plan.handle()
        if case.context == "default":
            members.ctx_get_team("default", handle)
        else:
            with members.context(team=team if on_team else None) as ctx:
                members.ctx_get_team(ctx, handle)
        kind = HANDLE_KINDS["world" if team.handle == "world" else "new"]
        plan.expect(handle[-1], on=team, equals=kind, rule="CTX-1")
        check_numbering(members, team, "CTX-1", handle)


class ContextExhaustion(ContextTester):
    """When contexts run out, creation says so, those made still work, and room comes back."""

    name = "context_exhaustion"
    subjects = ("ctx_create", "team_create_ctx", "ctx_destroy")
    axes = Axes(call=("ctx_create", "team_create_ctx"), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, most = plan.group().everyone, min(2 * plan.contract.max_contexts, _MOST_TRIED) + 1
        made = plan.register("int64", 2, name="contexts")
        # Had the library no limit, this would still be the kind of a refused handle.
        refused = plan.register(name="refused_handle", fill=HANDLE_KINDS["invalid"])
        team = ("world",) if case.call == "team_create_ctx" else ()
        source, fetched = plan.source("long", most), plan.dest("long", most)
        for turn, limit in enumerate((most, 2)):
            handles = plan.handle("contexts", limit)
            with everyone.repeat(limit) as count:
                status = everyone.call(case.call, *team, "none", handles[count], may_fail=True)
                with everyone.when(status, "ne", 0):
                    everyone.calc(handles[count][-1], "add", 0, into=refused)
                everyone.leave_if(status, "ne", 0)
            everyone.calc(count, "add", 0, into=made[turn])
            with everyone.repeat(count) as number:
                if turn == 0:
                    everyone.get(
                        fetched[number],
                        source[number],
                        1,
                        plan.next_pe,
                        ctx=handles[number],
                    )
                everyone.ctx_destroy(handles[number])

        def unusable(counts: Seen, values: Seen) -> str | None:
            for pe, got in values.items():
                wrong = (got != source.of(plan.next_pe(pe)).array())[: counts[pe][0]]
                if wrong.any():
                    return f"PE {pe}: a get on context {wrong.argmax()} of {len(wrong)} went wrong"
            return None

        plan.expect_that(unusable, made, fetched, on=plan.world, rule="CTX-3")
        expect_recovery(plan, "contexts", made, "CTX-4")
        if plan.contract.version >= "1.5":  # which brought the invalid handle
            plan.expect(refused, on=plan.world, equals=HANDLE_KINDS["invalid"], rule="CTX-3")


class ContextReuse(ContextTester):
    """A context can be made, used and destroyed over and over."""

    name = "context_reuse"
    axes = Axes(
        options=Axis(("none", "private"), meaning=OPTIONS.meaning),
        rounds=Axis((100,), full=(2000,), low=4, high=100_000),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, ctx = plan.group().everyone, plan.handle("ctx")
        source, dest = plan.source("long", case.rounds), plan.dest("long", case.rounds)
        granted = plan.register("int64", case.rounds, name="granted", fill=0)
        plan.rounds = case.rounds
        with everyone.repeat(case.rounds) as turn:
            put = (dest[turn], source[turn], 1, plan.next_pe)
            status = everyone.ctx_create(case.options, ctx, may_fail=True)
            with everyone.when(status, "eq", 0):
                everyone.calc(1, "add", 0, into=granted[turn])
                everyone.put(*put, ctx=ctx)
                everyone.ctx_destroy(ctx)
            with everyone.when(status, "ne", 0):
                everyone.put(*put)
                everyone.quiet()
        plan.expect(
            dest, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="CTX-4"
        )
        expect_no_leak(plan, "contexts", granted, "CTX-4")
