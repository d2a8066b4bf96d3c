"""Steps in words, for the report of a crash or hang."""

from typing import Any

from shmemtest.plan.contract import Contract
from shmemtest.plan.memory import View
from shmemtest.plan.routines import FAMILIES, Routine
from shmemtest.plan.steps import Step


def describe_step(step: Step, contract: Contract, pe: int) -> str:
    if not isinstance(step.op, Routine):
        return f"{step.op}({', '.join(_argument(arg, pe) for arg in step.args)})"
    params = FAMILIES[step.op.family].params
    arguments = [] if step.ctx is None else [str(step.ctx)]
    for param, arg in zip(params, step.args, strict=True):
        text = _argument(arg, pe)
        arguments.append(text if text.startswith(param.name) else f"{param.name}={text}")
    return f"{contract.names[step.op]}({', '.join(arguments)})"


def _argument(arg: Any, pe: int) -> str:
    if isinstance(arg, View) and arg.buffer.name == "constant":
        return str(arg.of(pe).array())
    return "NULL" if arg is None else str(arg)
