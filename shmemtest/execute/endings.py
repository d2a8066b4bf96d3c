"""Decides why PEs have ended early: the library crashed, or something else ended them."""

from collections.abc import Mapping
from signal import Signals

from shmemtest.backends.launch_failure import Ending, LaunchFailure
from shmemtest.execute.channel import Record

_FAULTS = (Signals.SIGSEGV, Signals.SIGBUS, Signals.SIGILL, Signals.SIGFPE)
_SENT = (Signals.SIGKILL, Signals.SIGTERM, Signals.SIGINT, Signals.SIGHUP)
_KILLED = {code for number in _SENT for code in (-number, 128 + number)}  # the latter: by a shell
# A PE that was refused only waits. So if another has died, that came first and may be the reason.
_KINDS = ("error", "ended", "refused", "lost", "terminated")
ENDINGS = frozenset(_KINDS)
"""The records after which a worker has nothing more to say."""


def is_clean(record: Record) -> bool:
    return record.get("code") == 0 and record.get("reached") == "end"


def is_from_outside(record: Record) -> bool:
    """Whether its worker is gone, or its runner got a signal such as SIGKILL or SIGTERM."""
    return record["kind"] in ("lost", "terminated") or record.get("code") in _KILLED


def _precedence(record: Record) -> tuple[object, ...]:
    """Sorts the likeliest culprit first. Its peers fail too, but later and not by a fault."""
    faulted = -record.get("code", 0) in _FAULTS
    return is_from_outside(record), _KINDS.index(record["kind"]), not faulted, record.get("when", 0)


def explain_endings(
    endings: Mapping[int, Record],
    hosts: Mapping[int, str],
    launcher_status: int | None,
    *,
    launched: bool,
) -> LaunchFailure:
    """`endings` has the PEs that ended badly. In `hosts`, names are empty if there is one host."""
    if launcher_status is not None and launcher_status < 0:
        return LaunchFailure("error", f"the launcher {Ending(launcher_status)}")
    lost = [pe for pe, record in endings.items() if record["kind"] == "lost"]
    pe, first = min(endings.items(), key=lambda pair: _precedence(pair[1]))
    ending = Ending(first.get("code"), host=hosts[pe])
    if first["kind"] in ("refused", "error"):
        return LaunchFailure(first["kind"], first.get("text", ""), culprits={pe: ending}, ours=True)
    # A launcher ends all PEs in one way; so a worker that went first was killed by another.
    if (
        lost
        and not (launched and len(lost) == len(hosts))
        and (is_from_outside(first) or endings[lost[0]]["heard"] <= first["heard"])
    ):
        gone = Ending(None, "was lost with its worker", hosts[lost[0]])
        return LaunchFailure("error", "killed from outside", culprits={lost[0]: gone})
    if is_from_outside(first):
        if launched and any(record["kind"] != "ended" for record in endings.values()):
            return LaunchFailure("aborted", "the launcher ended the job")
        return LaunchFailure(
            "error", "killed from outside, or for want of memory", culprits={pe: ending}
        )
    if first["reached"] == "nothing":
        return LaunchFailure("error", "the runner never began", culprits={pe: ending})
    if first.get("how"):  # its runner has caught an exception of the library's
        ending = Ending(None, first["how"], hosts[pe])
    return LaunchFailure("crash", culprits={pe: ending})
