"""Runs small plans, written for the purpose, on the reference backends."""

from unittest.mock import patch

from shmemtest.api import Tester
from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.suite import factory
from shmemtest.suite.tester import Case
from shmemtest.triage.run import Run

PES = 3


def right(pe):
    return (pe + 1) % PES


def left(pe):
    return (pe - 1) % PES


def ring(plan):
    return plan.host().everyone, plan.dest("int", 9), plan.source("int", 9)


def expect_ring(plan, seen, source):
    plan.expect(seen, on=plan.world, equals=lambda pe: source.of(left(pe)), rule="RMA-1")


def flag_for(plan):
    flag = plan.buffer("flag", "long", (), fill=0)
    plan.ignore(flag)
    return flag


def said(result):
    return " ".join((result.message, *result.details))


def run(build, backend="sim", seed=1, level="host", **options):
    attributes = {"name": "scripted", "build": lambda self, plan, case: build(plan)}
    tester = type("Scripted", (Tester,), attributes)()
    opened = open_backend(backend, Settings(options))
    whole = Run(Setup(opened, opened.probe(), RunOptions(seed=seed, timeout=30)))
    with patch.dict(factory.testers(), scripted=tester):
        (result,) = whole.fill([Case(tester, level, {"pes": PES})]).results
    return result
