"""The record of one case, and of one run."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from shmemtest.errors import Exit
from shmemtest.plan.facts import Facts
from shmemtest.results.gaps import Gaps, gaps_in

SCHEMA = 1
REVISION = 3
"""Counts the additions to the schema that a reader must fill in for an older report."""
STATUSES = (
    "fail",
    "crash",
    "timeout",
    "xpass",
    "error",
    "xfail",
    "not_run",
    "pass",
    "unsupported",
)
"""In the order in which tables list them."""
FAILURES = ("fail", "crash", "timeout")
RED = (*FAILURES, "xpass", "error")
WHEN = {
    "start": "at start-up",
    "load": "before a batch of cases",
    "check": "after a batch of cases",
    "stop": "in finalize",
}
"""The phases of a launch, other than its cases, in which the library can fail."""
SYMPTOMS = ("crash", "hang", "unbuilt", "unwritten", "stale", "misplaced", "wrong", "stray", "slow")
"""How a library can fail. `docs/gates.md` explains each."""
_SYMPTOM_OF_KIND = {
    "timeout": "hang",
    "guard": "stray",
    "judged": "wrong",
    "exit": "wrong",
    "limit": "slow",
}
_GARBLED = {"wrong", "misplaced"}
LAUNCH = "launch"
"""Stands for the tester in a result that is no case's: `launch@start/host/pes=2`."""
MANY_SETUPS = 16
"""Past so many, as in a sweep of seeds, what setups have in common is not repeated."""
_REQUIRED = ("id", "tester", "backend", "level", "pes", "status", "message", "routines")
_OPTIONAL_TIMING = (
    "best_shares",
    "pairs",
    "pe_times_us",
    "stragglers",
    "pair",
    "overlap",
    "p99_us",
)


@dataclass(frozen=True, slots=True)
class Pair:
    """One PE that calls, and its target, among the pairs that a run compares."""

    origin: int
    target: int
    hosts: tuple[str, str]
    round: int  # pairs of one round were timed at once
    timed: int  # how often: after its round, a suspect is timed alone
    slowdowns: list[float]  # in each launch that compared it with its kind; 0 if it was like them

    @property
    def slowdown(self) -> float:
        """0 unless it stood out in every launch."""
        return min(self.slowdowns, default=0)


@dataclass(frozen=True, slots=True)
class Straggler:
    """A PE that was far slower than the others in every sample."""

    pe: int
    host: str
    slowdown: float  # against the median PE


@dataclass(frozen=True, slots=True)
class Overlap:
    """Best samples of a call with its completion, and of computing in between."""

    alone_us: float
    computing_us: float
    both_us: float
    share: float | None  # of the call that the computing hid; None if too short to tell


def significant(microseconds: float) -> float:
    """A time, rounded to the digits that a report keeps."""
    return float(f"{microseconds:.5g}")


@dataclass(frozen=True, slots=True)
class Measurement:
    """Medians over the samples, each sample being the slowest PE's. GB is 10^9 bytes."""

    timing: str  # latency, bandwidth or overlap
    bytes: int
    latency_us: float  # per operation
    bandwidth_gb_per_s: float
    bus_bandwidth_gb_per_s: float
    messages_per_s: float
    iterations: int
    window: int
    samples_us: list[float]
    launches_us: list[float]  # the median of each independent launch
    best_shares: list[float] = field(default_factory=list)  # each launch's best sample / its median
    shape: tuple[int, ...] = ()  # of a kernel: its workgroups, and the threads and callers of each
    pairs: int = 0  # if several called at once; the rates are then their sum
    pe_times_us: list[float] = field(default_factory=list)  # if several PEs call; 0 for idle ones
    stragglers: list[Straggler] = field(default_factory=list)
    pair: Pair | None = None
    overlap: Overlap | None = None
    p99_us: float = 0  # the 99th percentile of iterations that were timed singly, if any were

    @property
    def bests_us(self) -> list[float]:
        """The best sample of each launch, which other work on the machine has disturbed least."""
        return [a * b for a, b in zip(self.launches_us, self.best_shares, strict=True)]


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong, as data. The rule that it breaks is the result's."""

    kind: str  # wrong, stray, guard, judged, exit, unbuilt, limit, crash, timeout or error
    during: str = "case"  # start, load, case, check or stop
    routine: str = ""  # the library's name for the call at fault, where one stands out
    family: str = ""  # that routine's; failures with one family have one cause
    pe: int | None = None
    signal: str = ""
    buffer: str = ""  # the one that is wrong
    origin: str = ""  # of its first wrong value: unwritten, late, stale or misplaced
    owner: int | None = None  # the PE whose data that value is
    check: int | None = None  # its place among the plan's expectations, predicates or buffers
    call: str = ""  # what was in progress at a crash or hang; for an error, the tester's line
    machine_limit: str = ""  # for an error: the resource that ran out, such as /dev/shm
    element: int | None = None  # the first wrong one, counted in its buffer
    few_bytes: bool = False  # so few are wrong that they may have their origin by chance
    calls: tuple[Facts, ...] = ()  # the failing call; or each that it may be, the likeliest first

    @property
    def symptom(self) -> str:
        """One of `SYMPTOMS`, or `error`."""
        if self.kind == "wrong" and self.origin:
            return "stale" if self.origin == "late" else self.origin
        return _SYMPTOM_OF_KIND.get(self.kind, self.kind)

    def may_be(self, symptoms: Collection[str]) -> bool:
        """Whether it has one of these symptoms. A wrong byte or two can look like another."""
        could_be_any = self.kind == "wrong" and self.few_bytes
        return self.symptom in symptoms or (could_be_any and not _GARBLED.isdisjoint(symptoms))


class Signature(NamedTuple):
    """What failed, when and how. Whatever asks whether two failures are alike compares these."""

    call: str  # the family of the failing call, such as `put`; empty if none stands out
    during: str  # as in `Failure`
    symptom: str

    def agrees(self, other: "Signature") -> bool:
        """Whether they are equal, except that one of them may not know its call."""
        calls_differ = self.call and other.call and self.call != other.call
        return not calls_differ and self[1:] == other[1:]


@dataclass(frozen=True, slots=True)
class Result:
    """What became of one case. `docs/reports.md` describes each field, as JSON has it."""

    id: str
    tester: str
    backend: str
    level: str
    pes: int
    status: str
    message: str = ""
    routines: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # composed, emulated, shared GPU and the like
    rule: str = ""  # the one that was broken
    cause: str = ""  # only as read from a stored report: see `cause_text`
    caused_by: str = ""  # for not_run: the id of the failure that is to blame
    rerun: str = ""  # for a failure: the command that runs it again
    repro: str = ""  # and the one that shrinks it to a stand-alone program
    details: tuple[str, ...] = ()  # further lines on a failure
    output: str = ""  # what the library printed before it crashed or hung
    observation: str = ""
    seconds: float = 0  # what it cost in all its repeats, with its share of its batch and launch
    rounds: int = 0
    calls: int = 0  # of the library, on all PEs; a polling or timed loop counts as one round
    more: int = 0  # further cases that ended alike, and that a fuzzing run only counted
    steps: int = 0  # for what a fuzzing run found: the length of its program
    histograms: dict[str, dict[str, int]] = field(default_factory=dict)  # by title
    reason: str = ""  # for xfail and xpass: why the expectation file lists it
    failed_as: str = ""  # for xfail: fail, crash or timeout
    setup: str = ""  # its key in `Report.setups`, where a report has several
    measurement: Measurement | None = None
    failure: Failure | None = None
    good_calls: tuple[Facts, ...] = ()  # calls that went well here, to compare failing ones with
    avoided_call: Facts | None = None  # for not_run: the one that would have failed again
    race: bool = False  # it has also passed: in another repeat, or alone
    fails_alone: bool = False  # it has failed in this way in a launch that ran no other case
    fault_in: str = ""  # `binding` or `beneath`, if the case was also run on the C library beneath
    drawn: bool = False  # a fuzzing run drew it, so the next run will hardly hold the same case
    doubt: str = ""  # for a pass: why its timing looks too slow, though that is no proven failure
    only_with: tuple[str, ...] = ()  # it fails under these settings, and passes in other setups
    stopped: bool = False  # for not_run: the run was stopped, whatever this case would have done
    listed_as: str = ""  # for a listed race: `reason` as the entry words it
    others: tuple["Result", ...] = ()  # other kinds of failure, in other repeats
    seed: int | None = None  # for a failure: that of the repeat in which it failed

    @property
    def of_launch(self) -> bool:
        """It is no case's: the library failed while it started, stopped, or was between cases."""
        return self.tester == LAUNCH

    @property
    def unbuilt(self) -> bool:
        return self.failure is not None and self.failure.kind == "unbuilt"

    @property
    def signature(self) -> Signature | None:
        if not (failure := self.failure):
            return None
        family = failure.family or (failure.calls[0]["family"] if failure.calls else "")
        return Signature(family, failure.during, failure.symptom)

    @property
    def cause_text(self) -> str:
        """The `cause` that a report stores: equal for failures that look like one defect."""
        if self.cause or not (failure := self.failure):
            return self.cause
        phase = failure.during if failure.during != "case" else ""
        words = (failure.family or self.tester, failure.kind, phase, self.rule)
        return " ".join(word for word in words if word)

    def to_record(self) -> dict[str, Any]:
        names = (entry.name for entry in fields(self) if entry.name != "measurement")
        record = {name: getattr(self, name) for name in names} | {"cause": self.cause_text}
        record = {name: value for name, value in record.items() if value or name in _REQUIRED}
        if self.seed is not None:
            record["seed"] = self.seed
        if self.failure:
            stated = asdict(self.failure).items()
            record["failure"] = {k: v for k, v in stated if v or type(v) is int}
        if self.others:
            record["others"] = [other.to_record() for other in self.others]
        timed = asdict(self.measurement) if self.measurement else {}
        return record | {k: v for k, v in timed.items() if v or k not in _OPTIONAL_TIMING}


@dataclass
class SetupRecord:
    """What a report of several libraries, or several settings of one, knows about each."""

    environment: dict[str, Any]
    coverage: dict[str, list[str]] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    held: dict[str, list[str]] = field(default_factory=dict)


def culprit_of(result: Result, by_id: Mapping[str, Result]) -> Result | None:
    """The case that kept this one from running. A case that ran is its own culprit.

    So is one that --fail-fast left out: nothing says that the failure would have met it.
    """
    culprit: Result | None = result
    seen = set()
    while culprit and culprit.status == "not_run":
        if culprit.stopped or culprit.id in seen:
            break
        seen.add(culprit.id)
        culprit = by_id.get(culprit.caused_by)
    return culprit


@dataclass
class Report:
    """The results of a run, or of several, with what they were run on."""

    environment: dict[str, Any]
    results: list[Result] = field(default_factory=list)
    complete: bool = False
    coverage: dict[str, list[str]] = field(default_factory=dict)
    """routines_called, routines_not_called, rules_checked and rules_not_checked."""
    seconds: dict[str, float] = field(default_factory=dict)
    """total; and of that, build and hangs (spent waiting for a stuck library)."""
    notes: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """The entries of the expectation files that no case matched."""
    shards: list[str] = field(default_factory=list)
    """Each as I/N, unless it holds the whole run."""
    setups: dict[str, SetupRecord] = field(default_factory=dict)
    """By name, if there are several. `environment` is then the first one's."""
    held: dict[str, list[str]] = field(default_factory=dict)
    """For a merge that lacks shards: those that it has, by the selection of their run."""
    awaits_shards: bool = False
    """It is incomplete for that reason alone."""
    cut_short: bool = False
    """A failure stopped it, or a run merged into it, even if every case has a result."""

    def parts(self) -> dict[str, "Report"]:
        """Each setup's share, by name. They hold the same results as this report."""
        if not self.setups:
            return {self.environment.get("setup") or self.environment.get("backend", ""): self}
        uneven = any(setup.held for setup in self.setups.values())
        parts = {
            name: Report(
                complete=self.complete,
                shards=self.shards if setup.held or not uneven else [],
                **vars(setup),
            )
            for name, setup in self.setups.items()
        }
        for result in self.results:
            parts[result.setup].results.append(result)
        return parts

    def unexcused(self) -> list[Result]:
        """The cases that were not run, except where a known failure is to blame."""
        by_setup: dict[str, dict[str, Result]] = {}
        for result in self.results:
            by_setup.setdefault(result.setup, {})[result.id] = result

        def excused(result: Result) -> bool:
            culprit = culprit_of(result, by_setup[result.setup])
            return culprit is not None and culprit.status == "xfail"

        return [r for r in self.results if r.status == "not_run" and not excused(r)]

    @property
    def stopped(self) -> bool:
        """--fail-fast left some of it out."""
        return self.cut_short or any(result.stopped for result in self.results)

    @property
    def whole(self) -> bool:
        return self.complete and not self.stopped

    @property
    def gaps(self) -> Gaps:
        """Those of a report of one setup."""
        return gaps_in(self.coverage, is_shard=bool(self.shards))

    def exit_code(self, *, allow_unavailable: bool = False) -> Exit:
        statuses = {result.status for result in self.results}
        if statuses.intersection((*FAILURES, "xpass")):
            return Exit.FAILED
        doubted = any(result.doubt for result in self.results if result.status == "pass")
        if "error" in statuses or self.cut_short or doubted or self.unexcused():
            return Exit.UNTESTED
        if any(any(part.gaps) for part in self.parts().values()):
            return Exit.UNTESTED
        checked = statuses.intersection(("pass", "xfail"))
        return Exit.OK if checked or allow_unavailable else Exit.UNTESTED

    def _setup_records(self) -> dict[str, dict[str, Any]]:
        """A coverage has thousands of names, so a long row of setups does not repeat one."""
        records, before = {}, None
        for number, (name, setup) in enumerate(self.setups.items()):
            records[name] = {
                key: each for key, each in vars(setup).items() if each or key != "held"
            }
            if number >= MANY_SETUPS and setup.coverage == before:
                records[name] |= {"coverage": {}, "coverage_as_before": True}
            before = setup.coverage
        return records

    def to_record(self) -> dict[str, Any]:
        optional = {
            "unmatched": self.unmatched,
            "shards": self.shards,
            "held": self.held,
            "awaits_shards": self.awaits_shards,
            "cut_short": self.cut_short,
            "setups": self._setup_records(),
        }
        return {
            "schema": SCHEMA,
            "revision": REVISION,
            "complete": self.complete,
            "environment": self.environment,
            "seconds": self.seconds,
            "notes": self.notes,
            "coverage": self.coverage,
            **{key: value for key, value in optional.items() if value},
            "result_count": len(self.results),
            "results": [result.to_record() for result in self.results],
        }
