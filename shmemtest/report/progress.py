"""Shows a run's failures and its progress on standard error, while it runs.

A terminal gets one line of progress that is redrawn. A log gets a new line now and then.
"""

import time
from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from shmemtest.report.console import STYLES, new_console
from shmemtest.report.text import clock, duration
from shmemtest.results.records import RED, Result
from shmemtest.text import printable

_LIVE_SECONDS, _LOG_SECONDS, _BAR = 0.1, 10, 24
_SHOWN_OF_A_CAUSE = 3
_TELLING_SECONDS = 3  # of an activity, before its pace says how long it will take
_UNTYPICAL_PART = 50  # the first fiftieth of a run is mostly starts and known hangs
_CLEAR = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))


class ProgressLine:
    """Prints results and progress. It has no thread of its own, because its process forks."""

    def __init__(self, listing: Console | None = None) -> None:
        """If a `listing` is given, every result is printed there, and not only failures."""
        self._listing = listing
        self._told = Counter[object]()
        self.setup = ""
        """The name of the setup that is running, if there are several."""
        self._console = new_console(stderr=True)
        self._live = self._console.is_interactive
        self._started = self._drawn = time.monotonic()
        self._failed = 0
        self._activity = "", self._started, 0  # with the time and the count at which it began

    def result(self, result: Result) -> None:
        if result.status in RED:
            self._failed += 1
        self.tell(result)

    def tell(self, result: Result) -> None:
        """Prints one line on a result. Without a listing, only a cause's first failures get one."""
        if not self._listing:
            if result.status not in RED:
                return
            kind = (result.tester, result.signature)
            self._told[kind] += 1
            if self._told[kind] > _SHOWN_OF_A_CAUSE:
                return
        timed = result.measurement and duration(result.measurement.latency_us)
        remark = (timed or result.reason or result.message).partition("\n")[0]
        status = result.status.upper() if result.status in RED else result.status
        line = Text.assemble((status, STYLES[result.status]))
        line.append(printable(f" {result.id} on {self.setup}" if self.setup else f" {result.id}"))
        console = self._listing or self._console
        room = max(console.width, len(line) + 2)  # an id is never cut
        if remark:
            line.append(printable(f": {remark}"), "dim")
        if console.is_terminal:
            line.truncate(room, overflow="ellipsis")
        self.clear()
        console.print(line, soft_wrap=True)

    def progress(self, activity: str, done: int, total: int) -> None:
        is_new = activity != self._activity[0] or done < self._activity[2]
        if is_new or done < total // _UNTYPICAL_PART:
            self._activity = activity, time.monotonic(), done
        _, since, first = self._activity

        def line() -> Text:
            text = Text(f"{activity} ")
            if self._live:
                filled = _BAR * done // max(1, total)
                text += Text("#" * filled, "green") + Text("-" * (_BAR - filled) + " ", "dim")
            text += f"{done:,}/{total:,}, {clock(self._drawn - self._started)}"
            if done > first and self._drawn - since >= _TELLING_SECONDS:
                left = (self._drawn - since) * (total - done) / (done - first)
                text += f", about {clock(left)} left"
            return text + Text(f", {self._failed:,} failed" if self._failed else "", "red")

        self.show(line)

    def show(self, line: Callable[[], Text | str]) -> None:
        """Draws the line of progress, unless the last one is still recent."""
        now = time.monotonic()
        if now - self._drawn >= (_LIVE_SECONDS if self._live else _LOG_SECONDS):
            self._drawn = now
            self.clear()
            end = "" if self._live else "\n"
            self._console.print(line(), end=end, no_wrap=True, overflow="crop")

    def clear(self) -> None:
        if self._live:
            self._console.control(_CLEAR)
