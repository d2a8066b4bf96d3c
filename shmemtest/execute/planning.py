"""Prepares many cases on several cores, which would otherwise idle until the first launch."""

import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from shmemtest.execute.interrupts import uninterrupted
from shmemtest.execute.prepare import KEPT_PLANS, Prepared
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

Outliner = Callable[[Case], Prepared | Result]
_MOST_SHARES = 8  # more would wait for the supervisor to read
_PARCEL = 200  # outlines in one pickle, which both sides must hold on to


@contextmanager
def shared_out(outline: Outliner, cases: Sequence[Case]) -> Iterator[Outliner]:
    """Gives `outline`, with these cases worked out ahead. Each must be asked for, in turn."""
    cases = list(dict.fromkeys(cases))
    # A helper's plans are lost, so our own share must have as many as are kept.
    shares = min(len(os.sched_getaffinity(0)), len(cases) // KEPT_PLANS, _MOST_SHARES)
    helpers: dict[Case, Iterator[Prepared | Result]] = {}

    def ahead(case: Case) -> Prepared | Result:
        item = next(helpers.pop(case, iter(())), None) or outline(case)
        if isinstance(item, Prepared):
            item.case = case
        return item

    with ExitStack() as stack:
        for share in (cases[first::shares] for first in range(1, shares)):
            with uninterrupted(), suppress(OSError):
                pipe = stack.enter_context(_helper(outline, share))
                helpers |= dict.fromkeys(share, _received(pipe))
        yield ahead


def _received(pipe: BinaryIO) -> Iterator[Prepared | Result]:
    """A helper ends at its first error. Its reader then meets that too, or takes over."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield from pickle.load(pipe)


@contextmanager
def _helper(outline: Outliner, cases: Sequence[Case]) -> Iterator[BinaryIO]:
    """A process that sends their outlines. It cannot outlive its reader by more than a few."""
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        if not (pid := os.fork()):
            try:
                source.close()
                for first in range(0, len(cases), _PARCEL):
                    pickler = pickle.Pickler(sink)
                    pickler.dispatch_table = {Case: lambda _: (str, ())}  # the reader has the case
                    pickler.dump(list(map(outline, cases[first : first + _PARCEL])))
                    sink.flush()
            finally:
                os._exit(0)
        try:
            sink.close()
            yield source
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
