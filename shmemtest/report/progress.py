"""Progress on standard error: one live line on a terminal, or a line now and then in a log."""

import time
from collections.abc import Callable

from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from shmemtest.report.summary import RED
from shmemtest.report.terminal import new_console
from shmemtest.run.options import Observer
from shmemtest.suite.result import Result

_LIVE_SECONDS, _LOG_SECONDS, _BAR = 0.1, 10, 24
_CLEAR = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))


class ProgressLine(Observer):
    """It draws when told, with no thread of its own: the supervisor forks."""

    def __init__(self) -> None:
        self._console = new_console(stderr=True)
        self._live = self._console.is_interactive
        self._started = self._drawn = time.monotonic()
        self._failed = 0
        self.amend: Callable[[Result], None] | None = None

    def result(self, result: Result) -> None:
        if self.amend:
            self.amend(result)
        self._failed += result.status in RED

    def progress(self, activity: str, done: int, total: int) -> None:
        def line() -> Text:
            text = Text(f"{activity} ")
            if self._live:
                filled = _BAR * done // max(1, total)
                text += Text("#" * filled, "green") + Text("-" * (_BAR - filled) + " ", "dim")
            text += f"{done:,}/{total:,}, {self._drawn - self._started:.0f} s"
            return text + Text(f", {self._failed:,} failed" if self._failed else "", "red")

        self.show(line)

    def show(self, line: Callable[[], Text | str]) -> None:
        """If it is time for a new line."""
        now = time.monotonic()
        if now - self._drawn >= (_LIVE_SECONDS if self._live else _LOG_SECONDS):
            self._drawn = now
            self.clear()
            end = "" if self._live else "\n"
            self._console.print(line(), end=end, no_wrap=True, overflow="crop")

    def clear(self) -> None:
        if self._live:
            self._console.control(_CLEAR)
