"""The record of one case, and of one run."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from shmemtest.errors import Exit

SCHEMA = 1
REVISION = 2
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
"""Worst first."""
FAILURES = ("fail", "crash", "timeout")
LAUNCH = "launch"
"""Stands for the tester in a result that is no case's: `launch@start/host/pes=2`."""
MANY_SETUPS = 16
"""Past so many, as in a sweep of seeds, what setups have in common is not repeated."""
_REQUIRED = ("id", "tester", "backend", "level", "pes", "status", "message", "routines")
_OPTIONAL_TIMING = ("pairs", "pe_times_us", "stragglers", "pair", "overlap")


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


@dataclass(slots=True)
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
    shape: tuple[int, ...] = ()  # of a kernel: its workgroups, and the threads and callers of each
    pairs: int = 0  # if several called at once; the rates are then their sum
    pe_times_us: list[float] = field(default_factory=list)  # if several PEs call; 0 for idle ones
    stragglers: list[Straggler] = field(default_factory=list)
    pair: Pair | None = None
    overlap: Overlap | None = None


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


@dataclass(slots=True)
class Result:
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
    cause: str = ""  # the same for failures that look like one defect
    caused_by: str = ""  # for not_run: the id of the failure that is to blame
    rerun: str = ""  # for a failure: the command that runs it again
    repro: str = ""  # and the one that shrinks it to a stand-alone program
    details: list[str] = field(default_factory=list)  # further lines on a failure
    output: str = ""  # what the library printed before it crashed or hung
    observation: str = ""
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
    race: bool = False  # it has also passed: in another repeat, or alone
    only_with: tuple[str, ...] = ()  # it fails under these settings, and passes in other setups
    stopped: bool = False  # for not_run: the run was stopped, whatever this case would have done
    listed_as: str = ""  # for a listed race: `reason` as the entry words it
    others: list["Result"] = field(default_factory=list)  # other kinds of failure, in other repeats
    seed: int | None = None  # for a failure: that of the repeat in which it failed

    @property
    def of_launch(self) -> bool:
        """It is no case's: the library failed while it started, stopped, or was between cases."""
        return self.tester == LAUNCH

    @property
    def unbuilt(self) -> bool:
        return self.failure is not None and self.failure.kind == "unbuilt"

    def to_record(self) -> dict[str, Any]:
        names = (entry.name for entry in fields(self) if entry.name != "measurement")
        record = {name: getattr(self, name) for name in names}
        record = {name: value for name, value in record.items() if value or name in _REQUIRED}
        if self.seed is not None:
            record["seed"] = self.seed
        if self.failure:
            record["failure"] = {
                k: v for k, v in asdict(self.failure).items() if v not in ("", None)
            }
        if self.others:
            record["others"] = [other.to_record() for other in self.others]
        timed = asdict(self.measurement) if self.measurement else {}
        return record | {k: v for k, v in timed.items() if v or k not in _OPTIONAL_TIMING}


@dataclass
class Setup:
    """What a report of several libraries, or several settings of one, knows about each."""

    environment: dict[str, Any]
    coverage: dict[str, list[str]] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    held: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Report:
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
    setups: dict[str, Setup] = field(default_factory=dict)
    """By name, if there are several. `environment` is then the first one's."""
    held: dict[str, list[str]] = field(default_factory=dict)
    """For a merge that lacks shards: those that it has, by the selection of their run."""
    awaits_shards: bool = False
    """It is incomplete for that reason alone."""
    cut_short: bool = False
    """A failure stopped it, or a run merged into it, even if every case has a result."""

    def parts(self) -> dict[str, "Report"]:
        """Each setup's share, by name. The results are this report's own, not copies."""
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
        by_id = {(result.setup, result.id): result for result in self.results}

        def excused(result: Result | None) -> bool:
            seen = set()
            while result and result.status == "not_run" and result.id not in seen:
                if result.stopped:  # nothing says that the known failure would have met it
                    return False
                seen.add(result.id)
                result = by_id.get((result.setup, result.caused_by))
            return result is not None and result.status == "xfail"

        return [r for r in self.results if r.status == "not_run" and not excused(r)]

    @property
    def stopped(self) -> bool:
        """--fail-fast left some of it out."""
        return self.cut_short or any(result.stopped for result in self.results)

    @property
    def whole(self) -> bool:
        return self.complete and not self.stopped

    def exit_code(self, *, allow_unavailable: bool = False) -> Exit:
        statuses = {result.status for result in self.results}
        if statuses.intersection((*FAILURES, "xpass")):
            return Exit.FAILED
        if "error" in statuses or self.cut_short or self.unexcused():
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
