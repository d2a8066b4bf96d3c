"""Two minimal programs say whether the compiler, the launcher or the library is at fault."""

import uuid
from contextlib import suppress

import psutil
import pytest
from support import shim
from watching import wait_for

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.diagnosis import diagnose


@pytest.fixture(scope="module")
def library(ompi4):
    return open_backend("openshmem", Settings()).probe()


def test_a_backend_with_no_stand_alone_form_has_none():
    backend = open_backend("sim", Settings())
    assert diagnose(backend, backend.probe(), 2) is None


@pytest.mark.parametrize(
    ("launcher", "wrap", "words"),
    [
        ("sh -c 'oshrun \"$@\"; exit 1' sh -np {pes}", None, "exited with status 1"),
        ('sh -c \'oshrun -np 1 "$@" && oshrun -np 1 "$@"\' sh', None, "jobs of 1 PE"),
        ("oshrun -np {pes}", "true", "--wrap"),
    ],
)
def test_the_launcher_and_the_tool_are_told_from_the_library(library, launcher, wrap, words):
    needed = (
        "env OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_oob_tcp_if_include=lo UCX_TLS=sm,self"
    )
    settings = Settings({}, launcher and f"{needed} OMPI_MCA_btl=self,vader {launcher}", wrap)
    found = diagnose(open_backend("openshmem", settings), library, 2, seconds=60)
    assert (found.party, words in found.text) == ("launcher", True), found


def test_a_crash_in_finalize_is_placed(library, tmp_path):
    wrap = shim(tmp_path, "void shmem_finalize(void) { raise(SIGSEGV); }")
    found = diagnose(open_backend("openshmem", Settings(wrap=wrap)), library, 1, seconds=60)
    assert found.party == "library" and "fails in shmem_finalize" in found.text


def test_the_command_exits_by_who_is_at_fault(command, ompi4, tmp_path):
    check = ("backends", "openshmem", "--check")
    code, text = command(*check)
    assert code == 0 and "all is well" in text and "runs well on 2 PEs" in text
    code, text = command(*check, "--wrap", shim(tmp_path, "void shmem_init(void) { exit(0); }"))
    assert code == 1 and "the library is at fault" in text and "fails in shmem_init" in text
    code, text = command(*check, "--launcher", "true {pes}")
    assert code == 3 and "the launcher is at fault" in text and "ran 0 of 2 PEs" in text
    assert command("backends", "sim", "--check")[0] == 3
    assert command("backends", "--check")[0] == 2


def test_a_compiler_that_cannot_build_it(library, write):
    script = 'case "$*" in *repro.c*) echo "error: no licence"; exit 1;; esac\nexec oshcc "$@"'
    settings = Settings({"cc": f"sh {write('cc.sh', script)}"})
    found = diagnose(open_backend("openshmem", settings), library, 1, seconds=60)
    assert (found.party, found.output) == ("compiler", "error: no licence")


def test_a_launcher_that_hangs_is_ended_with_its_daemon(library, monkeypatch):
    monkeypatch.setenv("WATCHED_RUN", mark := uuid.uuid4().hex)
    launcher = "sh -c 'setsid sleep 100 & sleep 100' {pes}"
    found = diagnose(open_backend("openshmem", Settings({}, launcher)), library, 2, seconds=0.5)
    assert found.party == "launcher" and "did not end within 0.5 s" in found.text

    def is_left(process):
        with suppress(psutil.Error):
            return process.environ().get("WATCHED_RUN") == mark

    wait_for(lambda: not any(map(is_left, psutil.process_iter())), 10)
