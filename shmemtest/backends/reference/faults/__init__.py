"""Faults to inject into the reference library, of the kinds that real libraries have had."""

from shmemtest.backends.reference.faults import (  # noqa: F401 (importing registers their faults)
    applications,
    conjunctions,
    groups,
    histories,
    launches,
    newer,
    numbering,
    omissions,
    operands,
    ordering,
    sequences,
    sizes,
)
from shmemtest.backends.reference.faults.catalogue import FAULTS, KINDS, Fault

__all__ = ["FAULTS", "KINDS", "Fault"]
