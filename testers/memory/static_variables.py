"""Static variables as symmetric objects, in each section that a linker may put them in."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..common import only_pes

_TYPES = ("char", "short", "int", "long")


class StaticVariables(Tester):
    """A static variable is symmetric in any section, and needs no more than its own alignment."""

    name = "static_variables"
    subjects = ("put", "get", "atomic_fetch_add")
    levels = ("host",)
    in_quick = False  # each place costs a launch
    axes = Axes(
        call=Axis(subjects, routine=True),
        place=Axis(
            ("initialised", "last"),
            hard=("initialised", "last"),
            meaning="among the variables with a value, or the last zeroed ones",
        ),
        count=Axis((1, 33, 4099), low=1, high=4099),
        pes=only_pes(2),
    )

    def listed(self, case: Case) -> bool:
        return bool(case.count == 1 or case.call != "atomic_fetch_add")

    def build(self, plan: Plan, case: Case) -> None:
        plan.place_statics(case.place)
        everyone, world = plan.group().everyone, plan.world
        if case.call == "atomic_fetch_add":
            for dtype in _TYPES[2:]:
                word = plan.buffer("word", dtype, (), space="static", offset=1, fill=lambda pe: pe)
                fetched = everyone.atomic_fetch_add(word, 100, plan.next_pe)
                plan.expect(fetched, on=world, equals=plan.next_pe, rule="GEN-5")
                plan.expect(word, on=world, equals=lambda pe: pe + 100, rule="GEN-5")
        for dtype in _TYPES if case.call in ("put", "get") else ():
            spaces = ("static", "heap") if case.call == "put" else ("heap", "static")
            dest = plan.dest(dtype, case.count, space=spaces[0], offset=1)
            source = plan.source(dtype, case.count, space=spaces[1], offset=1)
            everyone.call(case.call, dest, source, case.count, plan.next_pe)
            for pe in world:
                to, start = (plan.next_pe(pe), pe) if case.call == "put" else (pe, plan.next_pe(pe))
                plan.expect(dest, on=to, equals=source.of(start), rule="GEN-5")
        everyone.quiet()
