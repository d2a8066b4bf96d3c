"""A batch of cases on one PE's stage, and what can become of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from shmemtest.backends import wire
from shmemtest.backends.stage import FINISHED, Stage
from shmemtest.plan.contract import Contract
from shmemtest.plan.plan import Plan
from shmemtest.run.image import Image
from shmemtest.run.verdict import Verdict, verdict
from shmemtest.suite.registry import parse_case

_LANES_NAMED = 4
_KEPT_PLANS = 2000


class Request(NamedTuple):
    """All that it takes to rebuild a plan."""

    id: str
    seed: int
    iterations: int = 1
    samples: int = 1

    def plan(self, contract: Contract) -> Plan:
        return _plan(self, contract)


_unused: dict[tuple[Request, Contract], Plan] = {}


@lru_cache(256)
def _plan(request: Request, contract: Contract) -> Plan:
    kept = _unused.pop((request, contract), None)  # once used, it also holds its small buffers
    return kept or parse_case(request.id).plan(contract, *request[1:])


def keep_plan(request: Request, contract: Contract, plan: Plan) -> None:
    """So that a short run plans once: forked workers inherit what is kept."""
    if len(_unused) < _KEPT_PLANS:
        _unused[request, contract] = plan


def forget_plans() -> None:
    _plan.cache_clear()
    _unused.clear()


class Position(NamedTuple):
    plan: int
    phase: int
    group: int
    step: int  # FINISHED between steps


@dataclass
class Incident(Exception):
    """A launch has ended early, and its processes must go."""

    kind: str  # crash, timeout, refused, or error for a fault of ours
    text: str = ""
    positions: dict[int, list[Position]] = field(default_factory=dict)  # by PE
    culprits: dict[int, str] = field(default_factory=dict)  # PEs that ended, and how
    output: str = ""
    waited: float = 0.0


class StagedBatch:
    def __init__(self, stage: Stage, plans: Sequence[Plan], pe: int) -> None:
        self._control = stage.control
        *bases, ends = wire.place(plans)
        self._images = [
            Image(plan, pe, stage.spaces, base) for plan, base in zip(plans, bases, strict=True)
        ]
        for image in self._images:
            image.fill()
        program = wire.encode(plans, pe)
        stage.program[: len(program)] = program
        stage.control.used[:] = list(ends.values())
        self._phases = wire.decode_phases(stage.program)

    def positions(self) -> list[Position]:
        number = self._control.phase
        if not 0 <= number < len(self._phases):
            return []
        phase = self._phases[number]
        steps = enumerate(self._control.position[: phase.lanes])
        busy = [(group, step) for group, step in steps if step != FINISHED] or [(0, FINISHED)]
        return [Position(phase.plan, phase.number, *lane) for lane in busy[:_LANES_NAMED]]

    def verdicts(self) -> list[Verdict]:
        return [verdict(image) for image in self._images]
