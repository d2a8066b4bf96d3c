"""The build cache repairs damaged files, and every tool has a deadline and a cap on its output."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace

import psutil
import pytest
from support import SHMEMTEST, need
from watching import wait_for

from shmemtest.backends.base import Settings
from shmemtest.backends.native import tools
from shmemtest.backends.native.build import Toolchain, build, probe_facts
from shmemtest.backends.native.sources import Unit
from shmemtest.backends.nvshmem import mps
from shmemtest.backends.registry import open_backend
from shmemtest.backends.wire import routine_number
from shmemtest.errors import Unusable
from shmemtest.plan.routines import Routine

CC = Toolchain("cc", ["cc"], ["cc"], {})
QUIET = Routine("quiet")
DAMAGES = {
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "empty": lambda path: os.truncate(path, 0),
    "other json": lambda path: path.write_text('{"a": 1}'),
    "no access": lambda path: path.chmod(0),
    "folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    need(shutil.which("cc"), "a C compiler")
    monkeypatch.setenv("SHMEMTEST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def built(toolchain=CC):
    """Build a program that exits with 7, around one routine that does not compile."""
    wrong = f'#line 1 "routine-{routine_number(QUIET)}"\nint wrong = ;\n'
    unit = Unit("a.c", lambda kept: "int main(void) { return 7; }\n" + wrong * len(kept), (QUIET,))
    program, broken = build(toolchain, [unit], {QUIET: "quiet"}, lambda *_: None)
    return subprocess.run([program]).returncode, list(broken)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("damage", DAMAGES)
def test_each_damaged_file_is_made_again(cache, damage):
    assert built() == (7, [QUIET])
    files = sorted(cache.iterdir())
    assert {path.suffix for path in files} == {"", ".json", ".o", ".refused", ".sum"}
    for path in files:
        DAMAGES[damage](path)
        assert built(replace(CC, always_link=path.suffix not in ("", ".json"))) == (7, [QUIET])
    assert built(replace(CC, compile=["false"], link=["false"])) == (7, [QUIET]), "healed"


@pytest.mark.slow
def test_a_damaged_list_of_declarations_is_read_again(cache, rocshmem_root):
    def names():
        settings = Settings({"root": str(rocshmem_root), "arch": "gfx90a"})
        return open_backend("rocshmem", settings).probe(to_run=False).contract.names

    before, lists = names(), list(cache.glob("declared-*"))
    lists[0].write_text("[]")
    assert names() == before and lists[0].read_text() != "[]"


def test_a_library_that_we_cannot_build_for_is_unusable(cache, write, monkeypatch):
    for change in ({"compile": ["false"]}, {"compile": ["true"]}, {"link": ["false"]}):
        with pytest.raises(Unusable):
            built(replace(CC, **change))
    monkeypatch.setenv("SHMEMTEST_CACHE", str(write("file", "") / "below"))
    with pytest.raises(Unusable, match="SHMEMTEST_CACHE"):
        built()


@pytest.mark.parametrize(
    "settings", [Settings(launcher="no-such-launcher"), Settings({"cc": "true"})]
)
def test_a_library_without_a_working_launcher_or_compiler_is_unusable(ompi4, settings):
    with pytest.raises(Unusable):
        open_backend("openshmem", settings).probe()


@pytest.mark.parametrize(("compiler", "message"), [("sleep 100", "0.3 s"), ("yes", "64 MiB")])
def test_a_compiler_has_a_deadline_and_a_cap(cache, monkeypatch, compiler, message):
    monkeypatch.setattr(tools, "BUILD_SECONDS", 60 if compiler == "yes" else 0.3)
    with pytest.raises(Unusable, match=message):
        built(replace(CC, compile=["sh", "-c", compiler]))


def test_a_probe_program_has_a_deadline(cache, write, monkeypatch):
    monkeypatch.setattr(tools, "QUERY_SECONDS", 0.3)
    with pytest.raises(Unusable, match=r"0\.3 s"):
        probe_facts(CC, write("hangs.c", "#include <unistd.h>\nint main(void) { pause(); }"))


def test_the_start_of_the_mps_daemon_has_a_deadline(write, tmp_path, monkeypatch):
    write("nvidia-cuda-mps-control", "#!/bin/sh\nexec sleep 100\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(mps, "START_SECONDS", 0.3)
    with pytest.raises(Unusable, match=r"0\.3 s"):
        mps.PrivateDaemon().for_launch()


def test_a_child_that_keeps_a_tools_output_open_is_not_waited_for():
    ran, output = tools.Tools({}).run(["sh", "-c", "sleep 1000 & echo $!"])
    assert ran
    wait_for(lambda: is_gone(int(output)), 10)


@pytest.mark.parametrize(
    ("arguments", "stage"),
    [
        (["backends", "openshmem"], "probe.c"),
        (["build", "put", "--backend", "openshmem"], "main.c"),
    ],
)
def test_sigterm_ends_a_compiler_that_ignores_it(cache, ompi4, write, arguments, stage):
    pid = cache.with_name("pid")
    stall = f"trap '' TERM; echo $$ >{pid}.new; mv {pid}.new {pid}; exec sleep 1000"
    script = write("cc.sh", f'case "$*" in *{stage}*) {stall};; esac\nexec oshcc "$@"')
    command = [*SHMEMTEST, *arguments, "--option", f"cc=sh {script}"]
    process = subprocess.Popen(command)
    wait_for(pid.exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 130
    assert is_gone(int(pid.read_text())) and not list(cache.glob("building-*"))


def test_a_launcher_from_the_path_is_noted(cli, ompi4, write):
    (compiler := write("mycc", '#!/bin/sh\nexec oshcc "$@"\n')).chmod(0o755)
    assert not open_backend("openshmem", Settings()).probe().caveat
    unbuilt = "put_signal/host/pes=2"  # unsupported, which spares us a runner
    run = cli("run", unbuilt, *ompi4, "--option", f"cc={compiler}", report=True)
    note = run.report["notes"][0]
    assert shutil.which("oshrun") in note and str(compiler) in note
    assert note in run.text
