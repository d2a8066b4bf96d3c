"""A library's own launcher starts proxies. What it does to them must reach the PEs."""

import os
from pathlib import Path

import psutil
import pytest
from support import preload
from watching import Watched, wait_for

PUT = "put/host/pes=2"


def script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def installation(ompi4, tmp_path):
    """The options for Open MPI with this script as its `oshrun`."""

    def make(text):
        programs = Path(tmp_path, "root", "bin")
        programs.mkdir(parents=True)
        script(programs / "oshrun", text)
        return [*ompi4, "--option", f"root={programs.parent}", "--option", "cc=oshcc"]

    return make


def test_a_pe_gets_all_that_the_launcher_gave(cli, installation, tmp_path):
    core, deep = max(os.sched_getaffinity(0)), Path(tmp_path, "d" * 120)
    deep.mkdir()
    give = script(
        tmp_path / "give",
        f"""cd root; ulimit -n 777; unset TAKEN; export GIVEN=$'a=b\\n\\xff'
        exec taskset -c {core} "$@" 3>../third.$PMIX_RANK 40>../seen.$PMIX_RANK""",
    )
    tell = script(
        tmp_path / "tell",
        """echo "$PWD $(ulimit -n) $(taskset -pc $$ | cut -d: -f2) ${TAKEN-gone} $GIVEN" >&40
        echo "$SHMEMTEST_LOCAL_RANK" >&3; exec "$@" """,
    )
    options = installation(f'exec oshrun "$1" "$2" {give} "${{@:3}}"')
    run = cli("run", PUT, *options, "--wrap", tell, env={"TAKEN": "1", "TMPDIR": str(deep)})
    assert run.code == 0, run.out
    for pe in (0, 1):
        told = f"{tmp_path}/root 777  {core} gone a=b\n".encode() + b"\xff\n"
        assert (tmp_path / f"seen.{pe}").read_bytes() == told
        assert (tmp_path / f"third.{pe}").read_text() == f"{pe}\n"


def test_pes_share_a_session_and_get_no_descriptor_of_the_shells(ompi4, tmp_path):
    tell = script(
        tmp_path / "tell",
        f'echo $(cut -d" " -f6 /proc/$$/stat) $(ls /proc/$$/fd/99) >>{tmp_path}/seen; exec "$@"',
    )
    prefix = ("bash", "-c", 'exec "$@" 99</dev/null', "-")
    assert Watched(tmp_path, "run", PUT, *ompi4, "--wrap", tell, prefix=prefix).finish() == 0
    first, second = (tmp_path / "seen").read_text().splitlines()
    assert first == second and first.isdigit()


def test_a_pe_ends_with_its_proxy(cli, installation, tmp_path):
    end = script(
        tmp_path / "end",
        '"$@" & until rm stuck 2>/dev/null; do sleep 0.05; done; kill $!; exec sleep 20',
    )
    stuck = preload(tmp_path, 'void shmem_quiet(void) { fopen("stuck", "w"), pause(); }')
    options = installation(f'exec oshrun "$1" "$2" {end} "${{@:3}}"')
    (result,) = cli("run", "put/host/pes=1", *options, *stuck, report=True).results
    assert result["status"] == "crash" and "the launcher ended the job" in result["message"]


def test_a_launcher_that_starts_nothing_is_an_error(installation, tmp_path):
    run = Watched(tmp_path, "run", PUT, *installation("echo no slots; exit 9"))
    assert run.finish() == 3
    assert "0 of 2 workers started" in run.output and "no slots" in run.output
    assert not run.leftovers()


def test_workers_that_wait_for_a_proxy_end_when_shmemtest_is_killed(installation, tmp_path):
    begun = tmp_path / "begun"
    options = installation(f"touch {begun}; while kill -0 $PPID; do sleep 0.05; done")
    run = Watched(tmp_path, "run", PUT, *options)
    wait_for(lambda: begun.exists() and len(psutil.Process(run.process.pid).children()) == 3)
    run.process.kill()
    run.finish()
    wait_for(lambda: not run.processes(), 15)
