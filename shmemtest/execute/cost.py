"""Estimates what cases and launches cost, to share them out and to foretell a run's time."""

from collections.abc import Sequence

from shmemtest.backends.base import Backend
from shmemtest.execute.outline import Outline

# Our own work on one PE: to plan a case and each step of it, and to fill and check a byte.
_CASE_SECONDS, _STEP_SECONDS, _BYTE_SECONDS = 4e-4, 2e-5, 1.5e-9
_TIMING_SECONDS = 0.1


def case_seconds(outline: Outline, backend: Backend) -> float:
    """The estimated time of a case on one core, all PEs together."""
    each_pe = _CASE_SECONDS + outline.steps * _STEP_SECONDS + sum(outline.footprint) * _BYTE_SECONDS
    timing = _TIMING_SECONDS if outline.case.timed else 0
    pes: int = outline.case.pes
    library = outline.call_count * backend.call_seconds
    if outline.case.level == "thread" and any(
        each.traits.kind == "collective" for each in outline.subjects
    ):
        library += sum(outline.footprint) / outline.case.groups * backend.lone_thread_seconds
    return pes * each_pe + library + timing


def launch_seconds(outlines: Sequence[Outline], backend: Backend) -> float:
    """The estimated time of a launch on one core, with its start and end."""
    return backend.start_seconds + sum(case_seconds(each, backend) for each in outlines)
