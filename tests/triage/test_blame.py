"""Blame lands on the right party: the library, its launcher, a case, or the launch itself."""

import os
import signal
import time

import pytest
from support import preload
from watching import Watched, wait_for

from shmemtest.report.reading import read_report
from shmemtest.triage.causes import causes

PUT = "put/host/pes=2"
PUTMEM = "void shmem_putmem(void *dest, const void *source, size_t bytes, int pe)"
FORWARD = "REAL(shmem_putmem)(dest, source, bytes, pe);"
IN_RUNNER = """static int in_runner(void *address) {
    Dl_info info;
    return dladdr(address, &info) && strstr(info.dli_fname, "runner");
}
"""


@pytest.fixture
def shimmed(cli, tmp_path, ompi4):
    def run(source, *arguments):
        return cli(
            "run",
            *arguments,
            *ompi4,
            *preload(tmp_path, "#include <string.h>\n" + source),
            report=True,
        )

    return run


def statuses(run):
    return {result["id"]: result["status"] for result in run.results}


def test_no_listed_case_excuses_a_crash_in_init(shimmed):
    case = "null_transfer/host/pes=2"
    run = shimmed("void shmem_init(void) { raise(SIGSEGV); }", case, "--expect", "openmpi4")
    assert (run.code, statuses(run)) == (1, {"launch@start/host/pes=2": "crash", case: "not_run"})
    assert run.results[0]["failure"]["signal"] == "SIGSEGV"
    assert "minimal program" in run.text


def test_a_crash_in_finalize_is_no_cases_and_no_race(shimmed, tmp_path):
    listed, shim = (
        "malloc_too_much/host/pes=2,ask=product,call=calloc",
        "void shmem_finalize(void) { raise(SIGSEGV); }",
    )
    run = shimmed(shim, PUT, listed, "--expect", "openmpi4", "--write-expect", "known.yaml")
    wanted = {"launch@stop/host/pes=2": "crash", PUT: "pass", listed: "xfail"}
    assert (run.code, statuses(run)) == (1, wanted)
    drafted = (tmp_path / "known.yaml").read_text().partition("expect:")[2]
    assert "a race" not in run.text and "race" not in drafted and "during: stop" in drafted


def test_an_exit_with_status_0_in_init_is_a_crash(shimmed):
    run = shimmed("void shmem_init(void) { exit(0); }", "put/host/pes=1")
    (crashed,) = run.having("crash")
    assert run.code == 1 and crashed["failure"]["during"] == "start"


def test_a_flood_of_output_does_not_fill_the_disk(tmp_path, ompi4):
    shim = f"""{PUTMEM} {{
        static char flood[1 << 20];
        for (int i = 0; i < 32; i++) write(1, flood, sizeof flood);
        fopen("{tmp_path}/flooded", "w"), pause();
    }}"""
    wrap = preload(tmp_path, shim)
    run = Watched(tmp_path, "run", "put/host/pes=1", *ompi4, *wrap, "--timeout", "100")
    wait_for((tmp_path / "flooded").exists, 120)
    stored = sum(path.stat().st_blocks * 512 for path in run.temporary.rglob("*"))
    run.process.terminate()
    assert run.finish() == 130 and stored < 16 << 20


def test_a_deadlock_between_cases_ends_and_finalize_is_the_last_call(shimmed):
    shim = """static int ended;
    void shmem_finalize(void) { REAL(shmem_finalize)(); ended = 1; }
    int opal_progress(void) {
        if (in_runner(__builtin_return_address(0))) { if (ended) abort(); pause(); }
        return REAL(opal_progress)();
    }"""
    run = shimmed(IN_RUNNER + shim, "finalize/host/pes=2", "put/host/pes=1", "--timeout", 2)
    assert run.code == 1 and statuses(run) == {
        "launch@check/host/pes=1": "timeout",
        "finalize/host/pes=2": "pass",
        "put/host/pes=1": "not_run",
    }


def test_what_the_library_starts_neither_holds_up_the_run_nor_outlives_it(tmp_path, ompi4):
    shim = """void shmem_init(void) {
        REAL(shmem_init)();
        for (int daemon = 0; daemon < 2; daemon++)
            if (!fork()) {
                if (daemon) setsid(), clearenv();
                for (int i = 0; i < (daemon ? 1024 : 3); i++) close(i);
                sleep(100), _exit(0);
            }
    }"""
    run = Watched(tmp_path, "run", PUT, *ompi4, *preload(tmp_path, shim))
    assert run.finish() == 0, run.output
    assert not run.leftovers()


@pytest.mark.parametrize(
    ("option", "during", "told"),
    [
        (
            ["--launcher", "sh -c 'oshrun --oversubscribe \"$@\"; exit 1' sh -np {pes}"],
            "stop",
            "the launcher exited",
        ),
        (["--wrap", "false"], "start", "the runner never began"),
    ],
)
def test_a_launcher_or_wrapper_that_fails_is_an_error(cli, ompi4, option, during, told):
    run = cli("run", PUT, *ompi4, *option, report=True)
    (failed,) = run.having("error")
    assert run.code == 3 and failed["failure"]["during"] == during and told in failed["message"]
    assert not run.having("crash")


def test_a_crash_is_laid_on_the_case_that_does_it_again(shimmed):
    """PE 1 is far ahead, in another case, when PE 0's get kills it."""
    shim = """static pid_t peer;
    void shmem_init(void) {
        REAL(shmem_init)();
        int me = shmem_my_pe();
        pid_t *pid = ((void *(*)(size_t))dlsym(RTLD_NEXT, "shmem_malloc"))(sizeof *pid);
        *pid = getpid(), shmem_barrier_all(), shmem_getmem(&peer, pid, sizeof peer, !me);
    }
    long shmem_long_g(const long *source, int pe) {
        if (pe == 1) usleep(300000), kill(peer, SIGSEGV), pause();
        return REAL(shmem_long_g)(source, pe);
    }
    short shmem_short_g(const short *source, int pe) {
        if (pe == 0) usleep(100000);
        return REAL(shmem_short_g)(source, pe);
    }"""
    cases = [f"g/host/pes=2,dtype={dtype}" for dtype in ("int", "long", "short")]
    run = shimmed(shim, *cases)
    assert list(statuses(run).values()) == ["pass", "crash", "pass"]


GETS_THEN_POLLS = """
from shmemtest.api import Tester

class Gets(Tester):
    name, subjects, levels = "gets", ("g",), ("host",)

    def build(self, plan, case):
        word = plan.buffer("word", "long", (), fill=7)
        plan.expect(plan.group().on(0).g(word, 1), on=0, equals=7, rule="RMA-4")

class Polls(Tester):
    name, subjects, levels = "polls", ("test",), ("host",)

    def build(self, plan, case):
        flag, group = plan.buffer("flag", "long", (), fill=0), plan.group()
        group.on(0).atomic_set(flag, 1, 1)
        group.on(0).quiet()
        with (waiter := group.on(1)).until():
            waiter.leave_if(waiter.test(flag, "eq", 1), "ne", 0)
        plan.expect(flag, on=1, equals=1, rule="WAIT-1")
"""


def test_a_pe_that_polls_in_the_next_case_stalls_nobody(shimmed, write):
    """This library serves no get while its target is in a loop of tests."""
    shim = """int shmem_long_test(long *flag, int cmp, long value) {
        fclose(fopen("polling", "w"));
        return REAL(shmem_long_test)(flag, cmp, value);
    }
    long shmem_long_g(const long *source, int pe) {
        if (pe == 1 && !usleep(300000) && !access("polling", F_OK)) pause();
        return REAL(shmem_long_g)(source, pe);
    }"""
    testers = write("two.py", GETS_THEN_POLLS)
    run = shimmed(shim, testers, "--pes", 2)
    assert list(statuses(run).values()) == ["pass", "pass"]


def test_where_a_launcher_kills_every_worker_the_call_that_aborted_is_named(shimmed):
    shim = """void shmem_quiet(void) {
        if (shmem_my_pe() == 0) kill(getppid(), SIGKILL);
        pause();
    }"""
    (result,) = shimmed(shim, "put/host/pes=1").results
    assert "shmem_quiet" in result["message"] and result["failure"]["routine"] == "shmem_quiet"


def test_a_hang_in_a_call_that_waits_for_nobody_is_that_calls(shimmed):
    case = "quiet/host/pes=2,call=p,dtype=long"
    (result,) = shimmed("void shmem_long_p() { pause(); }", case, "--timeout", 1).results
    assert (result["status"], result["failure"]["routine"]) == ("timeout", "shmem_long_p")


def test_a_supporting_call_answers_for_the_data_that_it_drops(shimmed):
    shim = """void shmem_putmem_nbi(void *dest, const void *source, size_t bytes, int pe) {
        REAL(shmem_putmem_nbi)(dest, source, bytes - 1, pe);
    }"""
    run = shimmed(shim, "barrier_all", "--suite", "quick", "--pes", 2, "--set", "timing=off")
    assert "Cause 1 of 1: wrong results in shmem_putmem_nbi" in run.text
    assert {result["failure"]["routine"] for result in run.having("fail")} == {"shmem_putmem_nbi"}


@pytest.mark.parametrize(
    ("things", "family"), [("context", "ctx_destroy"), ("team", "team_destroy")]
)
def test_a_leak_is_laid_on_the_call_that_should_release(cli, things, family):
    faulty = ("--backend", "sim", "--option", f"fault={things}s_leak")
    run = cli("run", f"{things}_exhaustion", "--suite", "quick", *faulty, report=True)
    assert {result["failure"]["family"] for result in run.having("fail")} == {family}


@pytest.mark.slow
def test_crashes_on_static_memory_leave_the_heap_tested(shimmed):
    shim = IN_RUNNER + f"{PUTMEM} {{ if (in_runner(dest)) abort(); {FORWARD} }}"
    static, heap = (
        [f"{PUT},count={n}{axis}" for n in range(2, 8)] for axis in (",remote=static", "")
    )
    run = shimmed(shim, *static, *heap)
    assert list(statuses(run).values()) == ["crash"] * 3 + ["not_run"] * 3 + ["pass"] * 6
    assert "Only memory=static." in run.text


def test_crashes_of_one_type_leave_a_generic_routines_other_types_tested(shimmed):
    case = f"{PUT},count={{}},dtype={{}},spelling=generic"
    cases = [case.format(n, dtype) for dtype in ("int", "short") for n in range(2, 6)]
    run = shimmed("void shmem_int_put() { _exit(9); }", *cases)
    assert list(statuses(run).values()) == ["crash"] * 3 + ["not_run"] + ["pass"] * 4


@pytest.mark.slow
def test_a_refusal_counts_only_in_a_launch_of_its_own(shimmed):
    shim = """int shmem_ctx_create(long options, void *ctx) {
        static int made;
        return made++ ? 1 : REAL(shmem_ctx_create)(options, ctx);
    }"""
    run = shimmed(shim, f"{PUT},ctx=created", f"{PUT},count=2,ctx=created")
    assert set(statuses(run).values()) == {"pass"}


def test_the_token_is_on_no_command_line_and_in_no_file_that_others_can_read(tmp_path, ompi4):
    launcher = tmp_path / "launcher"
    launcher.write_text(f"""for last; do :; done
        echo "$@" >{tmp_path}/words; cp "$last" {tmp_path}/token
        stat -c %a "$(dirname "$last")" >{tmp_path}/mode; exec oshrun "$@"
    """)
    run = Watched(
        tmp_path, "run", "put/host/pes=1", *ompi4, "--launcher", f"sh {launcher} -np {{pes}}"
    )
    assert run.finish() == 0, run.output
    words, token, mode = ((tmp_path / name).read_text() for name in ("words", "token", "mode"))
    assert len(token) == 32 and token not in words and mode == "700\n"
    assert not os.path.exists(words.split()[-1])


@pytest.mark.slow
def test_sigterm_ends_a_run_that_is_stuck_on_its_own_output(tmp_path):
    os.mkfifo(tmp_path / "unread")
    run = Watched(tmp_path, "run", PUT, "--junit", tmp_path / "unread")
    wait_for(run.path.exists)
    sent = time.monotonic()
    run.process.send_signal(signal.SIGTERM)
    assert run.finish(30) == 130 and time.monotonic() - sent < 20


def titles(tmp_path):
    return [cause.title for cause in causes(read_report(tmp_path / "cli-report.json").results)]


def test_a_crash_at_exit_is_headed_by_that_phase_and_not_by_a_call(shimmed, tmp_path):
    run = shimmed("void shmem_finalize(void) { raise(SIGSEGV); }", "init@founding", "--pes", 2)
    assert [result["failure"]["during"] for result in run.having("crash")] == ["stop"]
    (title,) = titles(tmp_path)
    assert "finalize" in title and "shmem_" not in title


def test_a_barrier_in_which_all_pes_hang_is_to_blame_and_not_the_subject(shimmed, tmp_path):
    shim = (
        IN_RUNNER
        + """void shmem_barrier(int start, int stride, int size, long *sync) {
        if (in_runner(__builtin_return_address(0))) pause();
    }
    void shmem_sync(int start, int stride, int size, long *sync) { pause(); }"""
    )
    run = shimmed(shim, "reduce/host/pes=2,via=set", "--timeout", 1)
    (failure,) = (result["failure"] for result in run.having("timeout"))
    assert failure["routine"] == failure["call"] in ("shmem_barrier", "shmem_sync")
    (title,) = titles(tmp_path)
    assert failure["call"] in title and "to_all" not in title
