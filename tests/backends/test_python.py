"""A backend in one Python file, with the toy library of the examples."""

import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY

TOY = REPOSITORY / "examples" / "toy"
MINE = ("--backend", "./mine.py", "-j", "1")
PUT, GET = "put/host/pes=2", "get/host/pes=2"


@pytest.fixture
def toy(tmp_path):
    """Copies the example, and gives a function that changes one of its files."""
    shutil.copytree(TOY, tmp_path, dirs_exist_ok=True)

    def change(name, old, new):
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new))
        return text[: text.index(old)].count("\n") + 1

    return change


def test_the_manual_shows_the_whole_backend():
    backend = (TOY / "mine.py").read_text()
    assert backend in (REPOSITORY / "docs" / "extending.md").read_text()


def test_what_is_written_runs_and_the_rest_is_composed_or_unsupported(toy, cli):
    cases = (PUT, "reduce/host/pes=2", "atomic/host/pes=2", f"{PUT},timing=latency")
    run = cli("run", *cases, *MINE, "-n", "3", report=True)
    found = {each["id"]: (each["status"], each.get("labels")) for each in run.results}
    assert [found[case] for case in cases] == [
        ("pass", ["from Python"]),
        ("pass", ["composed", "from Python"]),
        ("unsupported", None),
        ("pass", ["from Python"]),
    ]
    assert cli("backends", "./mine.py", "--check").code == 0


@pytest.mark.slow
def test_a_bug_is_found_shrunk_and_reproduced_without_shmemtest(toy, cli, tmp_path):
    toy("toy.py", "dest)[...] = source", "dest)[:1000] = source[:1000]")
    run = cli("run", "put", "--pes", "2", "--fail-fast", "--set", "timing=off", *MINE, report=True)
    assert run.code == 1
    assert cli("repro", run.having("fail")[0]["id"], *MINE[:2], "-o", "out").code == 1
    script = (tmp_path / "out" / "repro.py").read_text()
    assert (
        "[1001]" in script and "import shmemtest" not in script and "from shmemtest" not in script
    )

    def status():
        return subprocess.run(["sh", tmp_path / "out" / "run.sh"], capture_output=True).returncode

    assert status() == 1
    shutil.copy(TOY / "toy.py", tmp_path)
    assert status() == 0


def test_whose_exception_it_is(toy, cli):
    toy("toy.py", "self.on(pe, dest)[...] = source", "raise KeyError(7)")
    line = toy("mine.py", "self.job.get(", "self.jbo.get(")
    toy("mine.py", "import PythonBackend", "import PythonBackend, Unsupported")
    toy("mine.py", "    fence = quiet\n", "    def p(self, *_):\n        raise Unsupported('no')\n")
    run = cli("run", PUT, GET, "p/host/pes=2", *MINE, report=True)
    found = {each["tester"]: each for each in run.results}
    assert found["put"]["status"] == "crash" and found["put"]["failure"]["family"] == "put"
    assert 'toy.py", line' in found["put"]["output"] and "KeyError: 7" in found["put"]["message"]
    assert found["get"]["status"] == "error" and f"mine.py:{line}: " in found["get"]["message"]
    assert found["p"]["status"] == "unsupported"


def test_a_hang_names_its_call(toy, cli):
    toy("toy.py", "dest[...] = self.on(pe, source)", "os.read(os.pipe()[0], 1)")
    (result,) = cli("run", GET, *MINE, "--timeout", "0.5", report=True).results
    assert (result["status"], result["failure"]["call"]) == ("timeout", "toy.getmem")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("def put(self, dest, source, pe)", "def put(self, dest, source, count, pe)", 2),
        ("class Toy(PythonBackend):", "class Toy(PythonBackend)", 2),
        ("import toy", "import no_such_library", 3),
    ],
)
def test_a_mistake_in_the_file_gets_its_line(toy, command, monkeypatch, tmp_path, old, new, code):
    monkeypatch.setattr(sys, "path", [*sys.path])
    line = toy("mine.py", old, new)
    status, text = command("run", PUT, "--backend", tmp_path / "mine.py")
    assert status == code and f"mine.py:{line}: " in text


@pytest.mark.parametrize(
    ("member", "named"),
    [
        ('types = ("flaot", "mem")', "flaot"),
        ('levels = ("wg",)', "wg"),
        ("def offers(self, routine): return routine.nope", "mine.py:"),
    ],
)
def test_a_mistake_in_what_a_backend_offers_is_named(
    toy, command, monkeypatch, tmp_path, member, named
):
    monkeypatch.setattr(sys, "path", [*sys.path])
    toy("mine.py", "fence = quiet", f"fence = quiet\n    {member}")
    status, text = command("run", PUT, "--backend", tmp_path / "mine.py")
    assert status == 2 and named in text


def test_a_report_cannot_have_a_file_run_unasked(command, made_up, write, tmp_path):
    write("mine.py", "open('ran', 'w').close()")
    report = made_up("r.json", {PUT: "fail"}, backend="./mine.py")
    assert command("run", "--rerun-failed", report)[0] == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("backend", ["nvshmem4py", "torch"])
def test_a_missing_package_is_named(command, backend, monkeypatch):
    from shmemtest.backends.registry import backend_class

    monkeypatch.setattr(backend_class(backend), "requires", {"no_such_module": "its-package"})
    code, text = command("run", PUT, "--backend", backend)
    assert code == 3 and "pip install its-package" in text


def test_each_signature_fits_its_family():
    from inspect import signature

    from shmemtest.backends.python.methods import Methods
    from shmemtest.backends.python.signatures import passed
    from shmemtest.plan.routines import FAMILIES

    stubs = {name for name in vars(Methods) if not name.startswith("_")}
    assert stubs - set(FAMILIES) == {"atomic", "wait", "reduce", "reducescatter"}
    for name in stubs & set(FAMILIES):
        names = [param.name for param in passed(FAMILIES[name])]
        assert list(signature(getattr(Methods, name)).parameters)[1:] == names


# A library with one stream, which runs what is queued only when it is waited for.
QUEUEING = """

class Queueing(Toy):
    levels = ("host", "stream")
    queue, unfinished = [], []

    def mark(self):
        def wait():
            while self.queue:
                self.queue.pop(0)()

        return wait

    def read(self, array):
        self.mark()()
        return super().read(array)

    def write(self, array, data):
        self.queue.append(lambda data=data.copy(): Toy.write(self, array, data))

    def delay(self, microseconds):
        pass

    def copy(self, dest, source):
        self.queue.append(lambda: Toy.copy(self, dest, source))

    def put(self, dest, source, pe):
        self.queue.append(lambda: self.job.put(dest, source, pe))

    def barrier_all(self):
        self.queue.append(self.job.barrier)

    def get(self, dest, source, pe):  # a bug: it is not on the stream
        self.job.get(dest, source, pe)

    def put_nbi(self, dest, source, pe):  # a bug: nothing keeps its packed copy alive
        packed = np.array(source, order="C")
        memory = (ctypes.c_char * packed.nbytes).from_address(packed.ctypes.data)
        self.unfinished.append((dest, np.ndarray(packed.shape, packed.dtype, memory), pe))

    def quiet(self):
        while self.unfinished:
            self.put(*self.unfinished.pop())
"""


def test_the_testers_of_bindings_catch_a_wrong_stream_and_a_lost_temporary(toy, cli, tmp_path):
    with open(tmp_path / "mine.py", "a") as file:
        file.write("import ctypes\nimport numpy as np\n" + QUEUEING)
    views = "array_views/stream/pes=2,{}memory=heap,view=columns".format
    expected = {
        "current_stream/stream/pes=2": "pass",
        "current_stream/stream/pes=2,call=get": "fail",
        views(""): "pass",
        views("call=array_put_nbi,"): "fail",
    }
    run = cli("run", *expected, *MINE, report=True)
    assert {each["id"]: each["status"] for each in run.results} == expected
