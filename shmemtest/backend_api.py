"""The public API for writing backends. What is named here stays in later releases.

It stands apart from `api`, so that a tester does not import the build machinery.
"""

from shmemtest.backends.base import Job, Library, Processes, Settings
from shmemtest.backends.native.dialect import Compiler, Dialect
from shmemtest.backends.native.tools import find_command
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.recipe import Recipe, Syntax
from shmemtest.errors import BadInput, Unavailable, Unsupported
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import Routine, every_routine, standard_name

__all__ = [
    "BadInput",
    "Compiler",
    "Contract",
    "Dialect",
    "Job",
    "Library",
    "Processes",
    "PythonBackend",
    "Recipe",
    "Routine",
    "Settings",
    "Syntax",
    "Unavailable",
    "Unsupported",
    "every_routine",
    "find_command",
    "standard_name",
]
