"""Writes the title of a reproducer, and the description of its failure."""

from shmemtest.backends.base import Library
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import Buffer
from shmemtest.plan.rules import RULES
from shmemtest.plan.steps import accesses
from shmemtest.repro.focus import failing_buffer
from shmemtest.repro.program import Program
from shmemtest.repro.text import comment
from shmemtest.results.records import Result

_WHAT = {"fail": "a wrong result from", "crash": "a crash in", "timeout": "a hang in"}
_CHECKS = {
    "wrong": "The check of {} fails.",
    "stray": "Part of {} changes that must not.",
    "guard": "Bytes beside {} change.",
}


def library_name(library: Library) -> str:
    return f"{library.name} {library.version}".strip()


def title(result: Result, library: Library, plan: PlanData) -> str:
    blamed = result.failure and result.failure.routine
    names = blamed or ", ".join(_suspects(result, plan)[:3]) or result.tester
    if result.status == "pass":
        return f"An example of {names}"
    if result.unbuilt:
        use = "use" if plan.snippet else "call"
        return f"{library_name(library)}: a {use} of {names} does not build"
    if result.failure and result.failure.during in ("start", "stop") and result.status != "fail":
        names = "init" if result.failure.during == "start" else "finalize"
    return f"{library_name(library)}: {_WHAT[result.status]} {names}"


def _suspects(result: Result, plan: PlanData) -> list[str]:
    """Names the routines under test that write the buffer whose check failed, or else all."""
    buffer, names = failing_buffer(plan, result), plan.contract.names
    calls = [call for call in plan.calls() if names[call.routine] in result.routines]
    writers = [c for c in calls if any(view.buffer is buffer for view in accesses(c)[1])]
    return sorted({names[call.routine] for call in writers or calls}) or list(result.routines)


def _returner(plan: PlanData, buffer: Buffer) -> str:
    calls = (call for call in plan.calls() if call.result and call.result.buffer is buffer)
    return next((plan.contract.names[call.routine] for call in calls), "a call")


def rule(result: Result) -> str:
    return f"Rule {result.rule}: {RULES[result.rule]}" if result.rule else ""


def opening(heading: str, result: Result, program: Program) -> list[str]:
    """Returns the first paragraphs of the program's comment.

    A failing check is named by the program's own variable. Its values are left out, since the
    program may have other data than the case.
    """
    failure, buffer = result.failure, failing_buffer(program.plan, result)
    if failure and buffer:
        variable = program.variables.named.get(buffer)
        name = f"`{variable.name if variable else buffer.name}`"
        if buffer in program.returns:
            name = f"what {_returner(program.plan, buffer)} returns"
        check = _CHECKS[failure.kind].format(name)
        both = f"{heading}. {check}"
        return [both] if len(comment([both])) == 1 else [f"{heading}.", check]
    told_by_title = failure and failure.kind == "timeout" and failure.routine
    return [f"{heading}.", "" if told_by_title else result.message]
