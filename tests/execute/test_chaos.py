"""A PE killed, or the run interrupted, at a random moment. SHMEMTEST_CHAOS_RUNS sets how often."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from watching import Watched, wait_for

RUNS = int(os.environ.get("SHMEMTEST_CHAOS_RUNS", "4"))
# Each has cases that must fail, so a false pass would show.
ON_SHM = ["put", "get", "--level", "host", "--pes", "2,3", "--option", "fault=one_wrong_byte"]
ON_OPEN_MPI = ["atomic", "get", "--pes", "2,3", "--set", "op=fetch_xor,fetch_add"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, ompi4):
    """For each backend: its arguments, its failing cases, and how long it takes."""
    found = []
    for arguments in (ON_SHM, [*ON_OPEN_MPI, *ompi4]):
        run = Watched(tmp_path_factory.mktemp("calm"), "run", *arguments)
        assert run.finish() == 1
        report = run.report()
        # The gets only keep the PEs busy. One that loses a race here need not lose it again.
        defective = (result for result in report["results"] if result["tester"] != "get")
        failing = {result["id"] for result in defective if result["status"] == "fail"}
        assert failing
        found.append((arguments, failing, report["seconds"]["total"] - report["seconds"]["build"]))
    return found


def handles_signals(pid):
    """Python's own start-up comes first, and nothing can be promised of it."""
    with open(f"/proc/{pid}/status") as lines:
        caught = next(int(line.split()[1], 16) for line in lines if line.startswith("SigCgt"))
    return caught >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("seed", range(RUNS))
@pytest.mark.slow
def test_a_valid_report_and_no_trace(seed, undisturbed, tmp_path):
    chance = random.Random(seed)
    arguments, failing, seconds = undisturbed[seed % 2]
    run = Watched(tmp_path, "run", *arguments)
    wait_for(lambda: handles_signals(run.process.pid))
    time.sleep(chance.uniform(0, seconds * 0.8))
    segments = run.segments()
    if seed // 2 % 2:
        run.process.send_signal(chance.choice([signal.SIGINT, signal.SIGTERM]))
    else:
        runners = wait_for(lambda: run.runners() or run.process.poll() is not None)
        with suppress(psutil.Error, TypeError):  # the run may just have ended
            victim = chance.choice(runners)
            chance.choice([victim, victim.parent()]).kill()
    code, report = run.finish(), run.report()
    assert code == (1 if report["complete"] else 130), run.output
    assert failing.isdisjoint(r["id"] for r in report["results"] if r["status"] == "pass")
    assert "Traceback" not in run.output
    assert not run.leftovers()
    assert not any(map(os.path.exists, segments))


LATE_SIGNAL = """
import os, sys
from shmemtest.cli.main import main

class Late:
    def __del__(self, kill=os.kill, pid=os.getpid(), number=int(sys.argv[1])):
        kill(pid, number)

sys.late = Late()  # deleted with the modules, after Python has given up its handlers
try:
    main(sys.argv[2:])
finally:
    Late()  # and this one as soon as the command has its verdict
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
@pytest.mark.parametrize(
    ("words", "code"),
    [("run put/host/pes=2 --option fault=one_wrong_byte", 1), ("build init/host/pes=2", 0)],
    ids=["run", "build"],
)
def test_a_signal_that_comes_too_late_changes_nothing(number, words, code):
    command = [sys.executable, "-c", LATE_SIGNAL, str(number), *words.split(), "--backend", "sim"]
    done = subprocess.run(command, capture_output=True, text=True)
    complaints = [line for line in done.stderr.splitlines() if not line.startswith("FAIL ")]
    assert (done.returncode, complaints) == (code, [])
