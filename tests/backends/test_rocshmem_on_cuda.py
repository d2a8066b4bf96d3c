"""The rocSHMEM dialect on an NVIDIA GPU, over a stand-in. This says nothing of rocSHMEM."""

import shutil
import subprocess

import pytest
from support import DATA, example, try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.rocshmem.backend import Rocshmem
from shmemtest.suite.factory import parse_case

pytestmark = pytest.mark.gpu
FOUNDING = ("tile_broadcast", "allgather_wait", "tile_reduce", "on_stream", "init")


def install(root):
    shutil.copytree(DATA / "rocshmem_on_cuda", root)
    (root / "lib").mkdir()
    flags = ["-std=c++17", "-O2", "-fgpu-rdc", "--offload-arch=native", "--extended-lambda"]
    files = ["-Iinclude", "-lib", "rocshmem.cu", "-o", "lib/librocshmem.a"]
    subprocess.run([root / "bin/hipcc", *flags, *files], cwd=root, check=True)


@pytest.fixture(scope="session")
def settings(gpu, tmp_path_factory):
    install(root := tmp_path_factory.mktemp("stand-in") / "root")
    return Settings({"root": str(root), "cc": f"{root}/bin/hipcc"}, f"{root}/bin/launch {{pes}}")


@pytest.fixture
def run(cli, settings):
    def run(*arguments):
        options = [f"--option={key}={value}" for key, value in settings.options.items()]
        chosen = ["--backend", "rocshmem", *options, "--launcher", settings.launcher]
        outcome = cli("run", *arguments, *chosen, "--timeout", "30", report=True)
        print(outcome.out, outcome.err)
        return outcome

    return run


@pytest.mark.parametrize("bootstrap", ["uid", "default"])
def test_the_founding_scenarios_pass(run, bootstrap):
    selectors = [f"{name}@founding" for name in FOUNDING]
    outcome = run(*selectors, "--pes", "2,3", "--option", f"bootstrap={bootstrap}")
    assert outcome.code == 0
    assert len(outcome.having("pass")) == len(outcome.results) == 60
    assert "not yet run on hardware" in outcome.text
    assert set(outcome.report["coverage"]["routines_called"]) >= {
        *(f"rocshmem_tile_broadcast{level}" for level in ("", "_wave", "_wg")),
        *("rocshmem_tile_sum_reduce_wg", "rocshmem_wg_team_create_ctx", "rocshmem_wg_ctx_destroy"),
    }


def test_native_tiles_and_contexts_pass_beyond_those(run):
    tiles = [f"tile_{name}" for name in ("put", "get", "broadcast", "allgather", "reduce")]
    others = ["context*", "team_context", "shared_context"]
    few = ["--level", "thread,wave,wg", "--suite", "quick", "--pes", "2"]
    outcome = run(*tiles, *few, "--dtype", "float")
    contexts = run(*others, *few)
    assert outcome.code == contexts.code == 0
    native = [r["id"] for r in outcome.having("pass") if "composed" not in r["labels"]]
    assert any("tile=2x3x2x5" in case for case in native)
    assert {r["tester"] for r in contexts.having("pass")} >= {"context_exhaustion", *others[1:]}


def test_the_start_coordinate_reaches_the_library(run):
    case = "tile_put/wave/pes=2,start=1x2,tile=3x5"
    assert run(case).code == 0
    assert run(case, "--option", "tile_start=remote").code == 1


@pytest.mark.parametrize(
    "case",
    [
        "tile_broadcast@founding/wg/pes=2",
        "tile_allgather/wave/pes=3,start=1x2x1x0,tile=2x3x2x5",
        "on_stream@founding/stream/pes=2",
    ],
)
def test_a_stand_alone_program_passes(settings, case):
    backend = Rocshmem(settings)
    trial = try_out(example((backend, backend.probe()), parse_case(case), ()).program_files())
    assert trial.outcome == "pass", trial.output
