"""Launches side by side: the same results, nothing left behind, and no hang of our own making."""

import multiprocessing
import signal
from contextlib import contextmanager

import pytest
from support import preload
from watching import Watched, wait_for

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.shm import Shm
from shmemtest.config.expectations import parse_expectations
from shmemtest.execute import room
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.execute.planning import plan_all
from shmemtest.execute.scheduler import no_progress
from shmemtest.suite.selection import Selection, select
from shmemtest.triage.run import Run

SOME = ("put", "barrier_all", "reduce", "lock", "--level", "host", "--suite", "quick")


def statuses(run):
    return [(result["id"], result["status"]) for result in run.results]


@pytest.mark.parametrize(
    "library", [("--backend", "shm"), ("--backend", "sim", "--option", "fault=one_wrong_byte")]
)
def test_results_do_not_depend_on_the_jobs(cli, library):
    alone, together = (cli("run", *SOME, *library, "-j", jobs, report=True) for jobs in (1, 3))
    assert (alone.code, statuses(alone)) == (together.code, statuses(together))
    assert alone.report["coverage"] == together.report["coverage"]
    assert all(result["seconds"] > 0 for result in together.having("pass", "fail"))


MEETING = """
void shmem_init(void) {
    REAL(shmem_init)();
    char own[32];
    sprintf(own, "started%d", shmem_n_pes());
    fclose(fopen(own, "w"));
    while (access("started1", F_OK) || access("started2", F_OK)) usleep(1000);
}"""


def test_two_launches_really_run_at_once(cli, ompi4, tmp_path):
    """Neither start of this library ends until the other has begun."""
    cases = ("put/host/pes=1", "put/host/pes=2")
    assert cli("run", *cases, *ompi4, *preload(tmp_path, MEETING), "-j", 2).code == 0


STALLS_ONCE = """
void shmem_putmem(void *dest, const void *source, size_t bytes, int pe) {
    if (shmem_n_pes() == 3 && access("stalled", F_OK)) fclose(fopen("stalled", "w")), pause();
    REAL(shmem_putmem)(dest, source, bytes, pe);
}"""


@pytest.mark.slow
def test_a_stall_among_too_many_launches_counts_only_if_it_recurs_alone(cli, ompi4, tmp_path):
    run = ("run", "put/host/pes=1", "put/host/pes=3", *ompi4, "--timeout", 1, "-j", 1000)
    once = cli(*run, *preload(tmp_path, STALLS_ONCE), report=True)
    assert once.code == 0 and "put/host/pes=3" in " ".join(once.report["notes"])
    always = STALLS_ONCE.replace('access("stalled", F_OK)', "1")
    hung = cli(*run, *preload(tmp_path, always), report=True)
    assert [status for _, status in statuses(hung)] == ["pass", "timeout"]


HANGS = """
static void hang(void) {
    if (shmem_my_pe() == 0) {
        FILE *log = fopen("hangs", "a");
        fputc('x', log), fclose(log);
    }
    for (;;) pause();
}
void shmem_putmem(void *dest, const void *source, size_t bytes, int pe) { hang(); }"""


@pytest.mark.slow
def test_a_listed_hang_among_other_launches_is_waited_out_once(cli, ompi4, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("expect: [{reason: It hangs., routine: put, symptom: hang}]")
    cases = ("put/host/pes=2,dtype=mem", "get/host/pes=1", "get/host/pes=3")
    hangs = preload(tmp_path, HANGS)
    run = cli(
        "run", *cases, *ompi4, *hangs, "--expect", known, "--timeout", 1, "-j", 1000, report=True
    )
    assert run.code == 0 and len(run.having("xfail")) == 1 and len(run.having("pass")) == 2
    assert (tmp_path / "hangs").read_text() == "x"


@pytest.mark.slow
def test_time_in_which_several_launches_hang_counts_once(cli, ompi4, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("expect: [{reason: It hangs., routine: put, symptom: hang}]")
    cases = [f"put/host/pes={pes},dtype=mem" for pes in (1, 2, 3)]
    options = ("--expect", known, "--timeout", 6, "-j", 1000)
    run = cli("run", *cases, *ompi4, *preload(tmp_path, HANGS), *options, report=True)
    seconds = run.report["seconds"]
    assert 0 < seconds["hangs"] <= seconds["total"] - seconds["build"]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 1000])
def test_a_hang_that_outlasts_the_budget_is_still_a_failure(cli, ompi4, tmp_path, jobs):
    always = preload(tmp_path, STALLS_ONCE.replace('access("stalled", F_OK)', "1"))
    cases = ("put/host/pes=1", "put/host/pes=3", *ompi4)
    assert cli("build", *cases).code == 0
    run = cli("run", *cases, *always, "--timeout", 8, "--budget", "8s", "-j", jobs, report=True)
    assert run.code == 1 and ("put/host/pes=3", "timeout") in statuses(run)


def test_an_interrupt_ends_every_launch_and_shows_no_begun_tester_as_passed(tmp_path):
    run = Watched(tmp_path, "run", "reduce", "--level", "host,thread", "-j", "3", "-v")
    wait_for(lambda: "pass" in run.process.stdout.readline(), 120)
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130 and not run.leftovers()
    assert any(result.get("stopped") for result in run.report()["results"])


@pytest.mark.parametrize("jobs", [None, 64])
def test_timed_cases_run_alone_and_races_get_their_cores(monkeypatch, jobs):
    monkeypatch.setattr(room, "usable_cores", lambda: 8)
    backend = Shm(Settings({"fault": "one_wrong_byte"}))  # without one, it has no race to show
    setup = Setup(backend, backend.probe(), RunOptions(jobs=jobs))
    cases = select(Selection(["put/host", "lock", "atomic_contention/host"]))
    outlines = list(plan_all(setup, cases, no_progress))
    shared = room.Room(setup, outlines)
    stages, alone = shared.stages(outlines)
    beside = [launch for stage in stages for launch in stage]
    assert alone and all(each.case.timed for each in alone)
    assert sum(map(len, beside)) + len(alone) == len(outlines)
    running = []
    for launch in (each for each in beside if any(outline.rounds for outline in each)):
        if shared.has_place(launch, running):
            running.append(launch)
    assert len(running) > 1 and sum(launch[0].case.pes for launch in running) <= 8


def test_a_users_launcher_gets_one_launch_at_a_time(ompi4):
    from shmemtest.backends.openshmem.backend import OpenShmem

    backend = OpenShmem(Settings(launcher="oshrun -np {pes}"))
    assert room.Room(Setup(backend, backend.probe(), RunOptions(jobs=None)), []).jobs == 1


class FailingTogether(Shm):
    """Stands for a backend whose launches share a daemon, and counts the starts of that."""

    launches_fail_together, daemon_starts = True, 0

    def before_side_by_side(self):
        self.daemon_starts += 1


def run_failing_together(jobs, listed=None):
    backend = FailingTogether(Settings({"fault": "put_crashes"}))
    cases = select(Selection(["put/host", "get/host", "g/host"], axes={"timing": ["off"]}))
    report = Run(Setup(backend, backend.probe(), RunOptions(jobs=jobs))).fill(cases[::15], listed)
    return backend.daemon_starts, {result.id: result.status for result in report.results}


@pytest.mark.slow
def test_launches_that_fail_together_are_run_again_in_turn():
    (_, alone), (starts, together) = run_failing_together(1), run_failing_together(2)
    passed = [case_id for case_id, status in alone.items() if status == "pass"]
    assert together.keys() == alone.keys() and "crash" in together.values() and starts > 1
    assert passed and all(together[case_id] == "pass" for case_id in passed)
    assert "error" not in together.values()


def test_a_listed_crash_runs_alone_and_so_breaks_no_other_launch(tmp_path):
    text = b"expect: [{reason: It crashes., routine: [put, put_nbi], symptom: crash}]"
    listed = parse_expectations(tmp_path / "known.yaml", text).applying({})
    starts, statuses = run_failing_together(2, listed)
    assert starts == 1 and set(statuses.values()) == {"pass", "xfail", "not_run"}


class Isolating(FailingTogether):
    """Its puts crash only within an isolated launch, which shows where they ran."""

    can_isolate, fault = True, None

    @contextmanager
    def isolated(self):
        self.fault, usual = "put_crashes", self.fault
        yield
        self.fault = usual

    def launch(self, job):
        if self.fault and multiprocessing.parent_process():
            return Shm(Settings({"fault": self.fault})).launch(job)
        return super().launch(job)


def run_isolating(backend, listed_call, tmp_path):
    text = f"expect: [{{reason: It crashes., routine: {listed_call}, symptom: crash}}]"
    listed = parse_expectations(tmp_path / "known.yaml", text.encode()).applying({})
    cases = select(Selection(["put/host", "get/host"], axes={"timing": ["off"]}))[::15]
    return Run(Setup(backend, backend.probe(), RunOptions(jobs=2))).fill(cases, listed).results


def test_a_listed_crash_runs_beside_the_others_if_it_can_be_isolated(tmp_path):
    results = run_isolating(backend := Isolating(Settings()), "[put, put_nbi]", tmp_path)
    assert backend.daemon_starts == 1
    assert {result.status for result in results} == {"pass", "xfail", "not_run"}


def test_an_isolated_crash_does_not_explain_one_that_broke_the_other_launches(tmp_path):
    backend = Isolating(Settings())
    backend.fault = "put_crashes"  # in every launch that runs beside others
    results = run_isolating(backend, "put_nbi", tmp_path)
    assert "error" in {result.status for result in results if result.of_launch}


class CrashingOnlyBesideOthers(FailingTogether):
    """Its fault is there only in the child processes that drive launches side by side."""

    def launch(self, job):
        if multiprocessing.parent_process():
            return Shm(Settings({"fault": "put_crashes"})).launch(job)
        return super().launch(job)


def test_a_crash_beside_others_that_does_not_recur_is_not_green():
    backend = CrashingOnlyBesideOthers(Settings())
    cases = select(Selection(["put/host", "get/host", "g/host"], axes={"timing": ["off"]}))[::15]
    report = Run(Setup(backend, backend.probe(), RunOptions(jobs=2))).fill(cases)
    assert {result.status for result in report.results if not result.of_launch} == {"pass"}
    assert {result.status for result in report.results if result.of_launch} == {"error"}
