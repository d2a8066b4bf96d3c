"""`--baseline` times doubtful cases again until it can judge them. The clock is scripted."""

from xml.etree import ElementTree

import pytest
from scripted_clock import CLOCK
from support import preload

from shmemtest.triage.run import MOST_TIMED_AGAIN

SLOWED, STEADY = (f"put/host/pes=2,count={count},timing=latency" for count in (8, 16))
PUT = """
void shmem_putmem(void *dest, const void *source, size_t n, int pe) {
    static long calls, launch;
    if (!calls++) {
        FILE *file = fopen("%s/launches", "a");
        fputc('.', file), launch = ftell(file), fclose(file);
    }
    now += 100000 * (n == 8 ? %s : 1);
    REAL(shmem_putmem)(dest, source, n, pe);
}
"""


@pytest.fixture
def timed(cli, ompi4, tmp_path):
    """Runs a command in which a put of 8 B takes so many times as long: C, which may ask `launch`.

    It returns the exit code, and how many launches each case had.
    """

    def timed(command, times, *options):
        (tmp_path / "launches").unlink(missing_ok=True)
        wrap = preload(tmp_path, CLOCK + PUT % (tmp_path, f"({times})"))
        run = cli(command, SLOWED, STEADY, *ompi4, *wrap, *options, report=True)
        if "--baseline" not in options:
            (tmp_path / "cli-report.json").rename(tmp_path / "old.json")
        return run.code, [len(result["launches_us"]) for result in run.results]

    return timed


@pytest.mark.slow
def test_by_default_bench_records_a_baseline_that_shows_a_slowdown(timed):
    assert timed("bench", "1") == (0, [5, 5])
    assert timed("bench", "3", "--baseline", "old.json") == (1, [10, 5])


@pytest.mark.slow
def test_a_run_of_one_launch_is_timed_again_until_it_is_surely_slower(timed):
    assert timed("run", "1") == (0, [1, 1])
    assert timed("run", "3", "--baseline", "old.json") == (1, [10, 1])


@pytest.mark.slow
def test_a_slow_spell_is_timed_away(timed):
    timed("run", "1")
    assert timed("run", "launch == 1 ? 3 : 1", "--baseline", "old.json") == (0, [3, 1])


@pytest.mark.slow
@pytest.mark.parametrize("times", ["launch % 3 ? 3 : 1", "calls % 8 ? 1 : 17"])
def test_what_looks_slower_and_stays_unsure_is_not_green(timed, times):
    """The second library stalls so seldom that its best short sample is as good as before."""
    timed("bench", "1", "--repeat=1")
    code, launches = timed("bench", times, "--repeat=1", "--baseline", "old.json")
    assert (code, launches) == (3, [1 + MOST_TIMED_AGAIN, 1])


def test_a_ceiling_that_most_launches_miss_is_not_green(cli, ompi4, tmp_path, write):
    wrap = preload(tmp_path, CLOCK + PUT % (tmp_path, "(launch == 1 ? 1 : 3)"))
    matrix = write("m.yaml", f"matrix: {{tester: '{SLOWED}', repeat: 3, max_latency_us: 200}}")
    run = cli("matrix", matrix, *ompi4, *wrap, "--junit", "j.xml", report=True)
    assert run.code == 3 and run.results[0]["doubt"]
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("errors") == "1"
