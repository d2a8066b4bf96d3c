"""One result for a case that ran several times, in which no kind of failure hides another."""

from dataclasses import fields, replace

from shmemtest.results.records import FAILURES, Result

_ORDER = ("crash", "timeout", "fail", "error", "xfail", "xpass", "not_run", "pass", "unsupported")
_OF_THE_CASE = ("setup", "race", "measurement", "others")


def outcome(result: Result) -> str:
    """Its status, had no expectation file been applied."""
    unlisted = {"xfail": result.failed_as or "fail", "xpass": "pass"}
    return unlisted.get(result.status, result.status)


def failures(result: Result) -> list[Result]:
    """One for each way in which the case failed, listed or not."""
    return [each for each in (result, *result.others) if outcome(each) in FAILURES]


def absorb(result: Result, repeat: Result) -> None:
    """Make `result` stand for a further repeat too. Measurements are left to the caller."""
    result.others = [*result.others, replace(repeat, others=[]), *repeat.others]
    seen = {outcome(each) for each in (result, *result.others)}
    result.race |= repeat.race or ("pass" in seen and not seen.isdisjoint(FAILURES))
    result.measurement = result.measurement or repeat.measurement
    put_worst_first(result)


def put_worst_first(result: Result) -> None:
    """Which is worst depends on what is listed, so the other kinds stay in `others`."""
    if not result.others:
        return
    kinds: dict[str, Result] = {}
    for each in sorted((result, *result.others), key=_rank):
        kinds.setdefault(outcome(each), replace(each, others=[], measurement=None, setup=""))
    worst, *rest = kinds.values()
    for name in (field.name for field in fields(Result) if field.name not in _OF_THE_CASE):
        setattr(result, name, getattr(worst, name))
    result.others = [each for each in rest if outcome(each) in (*FAILURES, "error")]


def _rank(result: Result) -> tuple[int, int, bool]:
    return _ORDER.index(result.status), _ORDER.index(outcome(result)), not result.stopped
