"""A case is called hung only after the whole timeout, whatever has hung before it."""

import pytest
from support import preload

FIRST, SECOND, THIRD = (f"put/host/pes=1,count={count}" for count in (11, 12, 13))
# The first and third hang. The second takes half of the timeout.
PUT = """
void shmem_putmem(void *dest, const void *source, size_t bytes, int pe)
{
    if (bytes == 11 || bytes == 13)
        pause();
    if (bytes == 12)
        sleep(1);
    REAL(shmem_putmem)(dest, source, bytes, pe);
}
"""


@pytest.fixture
def run(cli, ompi4, tmp_path, write):
    def run(cases, listed):
        entry = f"{{reason: known, status: timeout, case: {listed}}}"
        options = ["--timeout", 2, "--expect", write("e.yaml", f"expect: [{entry}]")]
        outcome = cli("run", *cases, *ompi4, *preload(tmp_path, PUT), *options, report=True)
        return outcome.code, [each["status"] for each in outcome.results], outcome.report

    return run


@pytest.mark.slow
def test_a_slow_case_passes_after_a_hang(run):
    assert run([FIRST, SECOND], [FIRST])[:2] == (0, ["xfail", "pass"])


@pytest.mark.slow
def test_a_new_hang_gets_the_whole_timeout(run):
    code, statuses, report = run([FIRST, THIRD], [FIRST])
    assert (code, statuses, report["seconds"]["hangs"]) == (1, ["xfail", "timeout"], 4)


def test_a_listed_hang_is_confirmed_once(run):
    code, statuses, report = run([FIRST, THIRD], [FIRST, THIRD])
    assert (code, statuses, report["seconds"]["hangs"]) == (0, ["xfail", "not_run"], 2.6)
    assert report["results"][1]["caused_by"] == FIRST
