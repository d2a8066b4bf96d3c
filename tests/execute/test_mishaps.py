"""Each phase of a launch against each mishap. Outside CI, Open MPI meets one mishap a phase."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import DATA, plugin, preload
from watching import Watched

PHASES = ("start", "load", "case", "check", "stop")
STATUSES = {
    "crash": "crash",
    "flood": "timeout",
    "lost worker": "error",
    "early exit": "crash",
    "failed launcher": "error",
    "hang": "timeout",
}
PUT = "put/host/pes=2"
SECONDS = 90  # a start or an end gets 10; the rest is for a busy machine


def check_cell(folder, phase, mishap, arguments, environment):
    folder.mkdir()
    environment |= {"MISHAP": mishap, "MISHAP_DURING": phase, "MISHAP_MET": str(folder / "met")}
    started = time.monotonic()
    run = Watched(folder, "run", PUT, "--timeout", "3", *arguments, env=environment)
    code, report, status = run.finish(), run.report(), STATUSES[mishap]
    cell = f"{mishap} during {phase}:\n{run.output}"
    assert time.monotonic() - started < SECONDS, cell
    assert code == (3 if status == "error" else 1) and report["complete"], cell
    (failed,) = (result for result in report["results"] if "failure" in result)
    assert failed["id"] == (PUT if phase == "case" else f"launch@{phase}/host/pes=2"), cell
    assert (failed["status"], failed["failure"]["during"]) == (status, phase), cell
    assert PUT in [result["id"] for result in report["results"]], cell
    assert len(failed.get("output", "")) < 4100, cell
    assert ("!!!!" in failed.get("output", "")) == (mishap == "flood"), cell
    assert "Traceback" not in run.output and not run.leftovers(), cell


def check_row(folder, phase, mishaps, arguments, environment):
    def check(mishap):
        check_cell(folder / mishap.replace(" ", "_"), phase, mishap, arguments, dict(environment))

    with ThreadPoolExecutor(3) as pool:  # most of them only wait
        list(pool.map(check, sorted(mishaps, key=lambda each: STATUSES[each] != "timeout")))


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.slow
def test_on_shm(tmp_path, phase):
    check_row(tmp_path, phase, STATUSES, [], plugin(tmp_path, "execute.mishaps_on_shm"))


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.slow
def test_on_open_mpi(tmp_path, phase, ompi4):
    mishaps = STATUSES if os.environ.get("CI") else [list(STATUSES)[PHASES.index(phase)]]
    wrap = preload(tmp_path, (DATA / "mishap.c").read_text())
    check_row(tmp_path, phase, mishaps, [*ompi4, *wrap], {})


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["start", "case", "stop"])
def test_on_open_mpi_where_it_starts_the_workers_themselves(tmp_path, phase, ompi4):
    wrap = preload(tmp_path, (DATA / "mishap.c").read_text())
    check_row(tmp_path, phase, STATUSES, [*ompi4, *wrap, "--listen", "127.0.0.1"], {})
