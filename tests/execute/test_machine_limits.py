"""A limit of the machine is an `error` that names it, and a crash beside one is still a crash."""

import shutil
import subprocess

import pytest
from support import need, preload
from watching import Watched

PUT, GET = "put/host/pes=2", "get/host/pes=2"
EXHAUSTION = "context_exhaustion/host/pes=2"
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("fcntl", "string", "sys/mman"))
SMALL_SHM = "mount -t tmpfs -o size=64m none /dev/shm"
SMALL_TMPDIR = "mount -t tmpfs -o size=64m none $TMPDIR"
# Takes more room in a folder than it has, as a library does for a segment.
OVERFILL = """
int file = open({}, O_TMPFILE | O_RDWR, 0600);
ftruncate(file, 1 << 27);
memset(mmap(0, 1 << 27, PROT_WRITE, MAP_SHARED, file, 0), 1, 1 << 27);
"""
HOARD_FILES = 'while (open("/dev/null", O_RDONLY) >= 0) {} perror("open"); abort();'


@pytest.fixture
def run_after(tmp_path, ompi4):
    """Runs cases in a mount namespace, after a line of shell. `put` is C to replace that call."""
    can_mount = shutil.which("unshare") and not subprocess.run(["unshare", "-m", "true"]).returncode
    need(can_mount, "a mount namespace")

    def run(preparation, *cases, put=""):
        wrap = preload(tmp_path, f"{HEADERS}void shmem_putmem() {{ {put} }}") if put else []
        prefix = ["unshare", "-m", "sh", "-c", f'{preparation} && exec "$@"', "sh"]
        watched = Watched(tmp_path, "run", *cases, *ompi4, *wrap, prefix=prefix)
        code = watched.finish()
        return code, {result["id"]: result for result in watched.report()["results"]}

    return run


def verdict(result):
    return result["status"], result.get("failure", {}).get("machine_limit")


def test_contexts_that_do_not_fit_dockers_shm(run_after):
    code, results = run_after(SMALL_SHM, EXHAUSTION)
    assert (code, verdict(results[EXHAUSTION])) == (3, ("error", "/dev/shm"))
    assert "/dev/shm" in results[EXHAUSTION]["output"]


@pytest.mark.slow
def test_a_wrong_result_in_the_same_batch_stays_the_librarys(run_after):
    code, results = run_after(SMALL_SHM, PUT, EXHAUSTION, put="return;")
    assert (code, verdict(results[PUT])) == (1, ("fail", None))
    assert verdict(results[EXHAUSTION]) == ("error", "/dev/shm")


def test_a_library_that_cannot_start(run_after):
    code, results = run_after(SMALL_SHM.replace("64m", "1m"), PUT)
    assert (code, verdict(results["launch@start/host/pes=2"])) == (3, ("error", "/dev/shm"))


@pytest.mark.parametrize(
    ("preparation", "put", "limit"),
    [
        (SMALL_SHM, OVERFILL.format('"/dev/shm"'), "/dev/shm"),
        (SMALL_TMPDIR, OVERFILL.format('getenv("TMPDIR")'), "TMPDIR"),
        ("ulimit -n 200", HOARD_FILES, "open files"),
        ("ulimit -l 64", 'fputs("ibv_reg_mr failed", stderr), abort();', "locked memory"),
        ("ulimit -v 8000000", 'if (!malloc(1L << 34)) perror("malloc"), abort();', "address space"),
        (  # the kernel's count is staged, since a test must not run the machine out of memory
            "echo oom_kill 0 >$TMPDIR/vmstat && mount --bind $TMPDIR/vmstat /proc/vmstat",
            'dprintf(open("/proc/vmstat", O_WRONLY), "oom_kill %d", getpid()), raise(SIGKILL);',
            "memory",
        ),
    ],
    ids=["shm", "tmpdir", "files", "locked memory", "address space", "oom"],
)
def test_a_pe_that_dies_of_a_limit(run_after, preparation, put, limit):
    code, results = run_after(preparation, PUT, GET, put=put)
    assert (code, verdict(results[PUT]), results[GET]["status"]) == (3, ("error", limit), "pass")


@pytest.mark.parametrize(
    ("preparation", "put"),
    [
        (f"{SMALL_SHM} && ulimit -n 200", "raise(SIGSEGV);"),
        (
            SMALL_SHM.replace("64m", "4g"),
            'fputs("No space left on device", stderr), raise(SIGBUS);',
        ),
    ],
    ids=["no symptom", "no scarcity"],
)
def test_a_crash_without_both_kinds_of_evidence(run_after, preparation, put):
    code, results = run_after(preparation, PUT, put=put)
    assert (code, verdict(results[PUT])) == (1, ("crash", None))


def test_a_compiler_that_lacks_room_blames_no_routine(cli, ompi4, write, tmp_path):
    full = "echo 'fatal error: error writing to cc.s: No space left on device'; exit 1"
    script = write("cc.sh", f'case "$*" in *-fsyntax-only*) {full};; esac\nexec oshcc "$@"')
    outcome = cli("run", "header/host/pes=1", *ompi4, "--option", f"cc=sh {script}", report=True)
    assert outcome.code == 3 and not outcome.having("fail")


def test_the_line_that_says_why_is_kept_whole(cli, ompi4, tmp_path):
    why = "ERROR " + "in a deep layer " * 10 + "the cause"
    chatter = 'for (int i = 0; i < 500; i++) fprintf(stderr, "chatter %d\\n", i);'
    put = f'void shmem_putmem() {{ {chatter} fputs("{why}\\n", stderr); {chatter} _exit(1); }}'
    outcome = cli("run", "put/host/pes=1", *ompi4, *preload(tmp_path, put), report=True)
    assert why in outcome.results[0]["output"].splitlines() and why in outcome.text
