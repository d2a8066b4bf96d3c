"""The context forms of the tile collectives, and the founding broadcast that calls them."""

from dataclasses import replace

import pytest

from shmemtest.backends.reference.library import contract
from shmemtest.plan.routines import DEVICE_LEVELS
from shmemtest.plan.steps import Call
from shmemtest.suite.factory import parse_case
from shmemtest.suite.selection import Selection, select

TESTERS = ("tile_broadcast", "tile_allgather", "tile_gather", "tile_scatter", "tile_reduce")
LEVELS = ("host", *DEVICE_LEVELS)
FAULT = ("--option", "fault=context_tile_reverses_team")


def library_without(lacks):
    whole = contract()
    return replace(whole, names={r: name for r, name in whole.names.items() if not lacks(r)})


def founding_plan(level, library):
    return parse_case(f"tile_broadcast@founding/{level}/pes=2").plan(library, seed=1)


def calls_of_pe(phase, pe=0):
    lanes = (lane for (owner, _), lane in phase.lanes.items() if owner == pe)
    return [[step for step in lane if isinstance(step, Call)] for lane in lanes]


def test_the_founding_broadcasts_call_the_three_context_forms(cli):
    run = cli("run", "tile_broadcast@founding", report=True)
    checked = [result for result in run.results if "timing" not in result["id"]]
    assert run.code == 0 and sorted(r["level"] for r in checked) == sorted(DEVICE_LEVELS)
    for result in checked:
        assert result["routines"] == [f"shmem_ctx_float_tile_broadcast_{result['level']}"]


@pytest.mark.parametrize(("level", "workgroups"), [("thread", 1), ("wave", 1), ("wg", 4)])
def test_each_founding_workgroup_has_its_own_split_team_and_context(level, workgroups):
    before, kernel, after = founding_plan(level, contract()).phases
    (splits,), (destroys,) = calls_of_pe(before), calls_of_pe(after)
    assert (kernel.workgroups, kernel.callers) == (workgroups, 1)
    for split, calls, destroy in zip(splits, calls_of_pe(kernel), destroys, strict=True):
        ending = [("team_sync", "wg")] if level == "wg" else []
        assert [(call.routine.family, call.routine.level) for call in calls] == [
            ("team_create_ctx", "wg"),
            ("tile_broadcast", level),
            *ending,
            ("ctx_destroy", "wg"),
        ]
        create, *on_context, _ = calls
        team = create.args[0]
        assert team.handle is split.args[-1] and destroy.args[0] is team
        assert all(call.args[0] is team and call.ctx is create.args[-1] for call in on_context)


@pytest.mark.parametrize("level", DEVICE_LEVELS)
@pytest.mark.parametrize(
    "lacks",
    [lambda r: r.ctx or "ctx" in r.family, lambda r: r.ctx and r.traits.tiled],
    ids=["no contexts", "no context form"],
)
def test_a_library_with_only_the_plain_form_is_tested_in_that(level, lacks):
    plan = founding_plan(level, library_without(lacks))
    tiled = {call.routine for call in plan.calls() if call.routine.traits.tiled}
    assert tiled == {("tile_broadcast", "float", False, level, "typed")} and not plan.composed


@pytest.mark.parametrize("tester", TESTERS)
@pytest.mark.parametrize("level", LEVELS)
def test_a_composed_context_form_gets_on_the_context_by_ranks_in_its_team(tester, level):
    root = "" if tester == "tile_allgather" else ",root=1"
    case = parse_case(f"{tester}/{level}/pes=4,team=odd,own_context=yes{root}")
    plan = case.plan(library_without(lambda routine: routine.traits.tiled), seed=1)
    gets = [call for call in plan.calls() if call.routine.family == "get"]
    assert all(call.routine.ctx for call in gets)
    from_root_only = tester in ("tile_broadcast", "tile_scatter")
    assert {call.args[-1] for call in gets} == ({1} if from_root_only else {0, 1})


def test_the_standard_suite_calls_every_context_form_at_every_level():
    cases = [case for case in select(Selection(TESTERS)) if case.own_context]
    routines = {call.routine for case in cases for call in case.plan(contract(), 1).calls()}
    called = {(r.family, r.level) for r in routines if r.ctx and r.traits.tiled}
    tiles = (routine for routine in contract().names if routine.family.startswith("tile_"))
    collectives = (routine for routine in tiles if routine.traits.on_team)
    assert called == {(routine.family, routine.level) for routine in collectives}


def test_a_fault_of_the_context_forms_alone_is_caught_by_each_tester(cli):
    cases = {
        f"{tester}/{level}/pes=2{',own_context=yes' if own else ''}": "fail" if own else "pass"
        for tester in TESTERS
        for level in LEVELS
        for own in (False, True)
    }
    cases |= {f"tile_broadcast@founding/{level}/pes=2": "fail" for level in DEVICE_LEVELS}
    run = cli("run", *cases, *FAULT, report=True)
    assert {r["id"]: r["status"] for r in run.results if r["id"] in cases} == cases
