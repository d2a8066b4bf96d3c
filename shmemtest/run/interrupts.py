"""Ctrl-C and SIGTERM become one KeyboardInterrupt, which waits while we clean up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class _State:
    shields: int = 0
    pending: bool = False
    raised: bool = False


_state = _State()


def _interrupt(*_: object) -> None:
    if _state.shields:
        _state.pending = True
    elif not _state.raised:
        _state.raised, _state.pending = True, False
        raise KeyboardInterrupt


def hold_interrupts() -> None:
    """Keep an interrupt until `catch_interrupts`, when there is a report to save."""
    _state.shields, _state.raised = 1, False
    for number in SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)


def catch_interrupts() -> None:
    hold_interrupts()
    _state.shields = 0
    if _state.pending:
        _interrupt()


@contextmanager
def uninterrupted() -> Iterator[None]:
    _state.shields += 1
    try:
        yield
    finally:
        _state.shields -= 1
    if _state.pending:
        _interrupt()
