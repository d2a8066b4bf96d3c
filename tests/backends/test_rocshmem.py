"""Backend rocshmem, compiled for gfx90a against our stand-in. Nothing here is run."""

import os
import re
import shutil
import subprocess
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import pytest
from support import REPOSITORY

from shmemtest.backends.base import Settings
from shmemtest.backends.native import sources
from shmemtest.backends.native.calls import c_call
from shmemtest.backends.rocshmem.backend import Rocshmem
from shmemtest.errors import Unsupported
from shmemtest.execute.options import RunOptions
from shmemtest.plan.routines import DEVICE_LEVELS, FAMILIES, Routine
from shmemtest.repro.bundle import Bundle
from shmemtest.repro.shrink import Finding
from shmemtest.results.records import Result
from shmemtest.suite.factory import parse_case
from shmemtest.suite.selection import Selection, select

GPU_SOURCES = REPOSITORY / "shmemtest/backends/gpu"
# Declared, but with no place in the routine table.
NEVER_CALLED = re.compile(
    r"rocshmem_(init|init_attr|get_uniqueid|set_attr_uniqueid_args|barrier_(wave|wg)"
    r"|ctx_signal_(set|add))"
)
TILE_REDUCTIONS = {"tile_sum_reduce", "tile_min_reduce", "tile_max_reduce"}
TILES = {"tile_put", "tile_get", "tile_broadcast", "tile_allgather", *TILE_REDUCTIONS}


def opened(root, settings=None, **options):
    options = {"arch": "gfx90a", "root": str(root), **options}
    backend = Rocshmem(replace(settings or Settings(), options=options))
    backend.probe(to_run=False)
    return backend


def edited(root, folder, name, old, new):
    """A copy of the installation in which one header is changed."""
    header = shutil.copytree(root, folder / "edited") / "include" / "rocshmem" / name
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    return folder / "edited"


def native_tiles(backend):
    return {routine.family for routine in backend.contract.names if routine.traits.tiled}


def compile_with(backend, folder, *arguments):
    command = [*backend.compiler, *backend.flags("gfx90a"), *backend.include_flags, *arguments]
    environment = os.environ | backend.compiler_environment
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def spelled(backend, routine):
    names = ["ctx"] * routine.ctx + [param.name for param in FAMILIES[routine.family].params]
    return backend.expression(routine, {name: name for name in names})


@pytest.fixture(scope="module")
def with_mpi(rocshmem_root):
    return opened(rocshmem_root, bootstrap="default")


@pytest.mark.slow
def test_the_runner_compiles_and_links_for_gfx90a(cli, rocshmem_root):
    cases = ["tile_broadcast@founding/thread/pes=2", "on_stream@founding/stream/pes=2"]
    cases.append("put/wave/pes=2,timing=latency")  # a kernel of its own
    options = ["--option", f"root={rocshmem_root}", "--option", "arch=gfx90a"]
    outcome = cli("build", *cases, "--backend", "rocshmem", *options)
    assert outcome.code == 0, outcome.out + outcome.err
    assert "Built for 3 cases on rocSHMEM 3.9.0" in outcome.text
    backend = opened(rocshmem_root)
    plans = [parse_case(case).plan(backend.contract, 1) for case in cases]
    assert not any(plan.composed for plan in plans)

    # This build of the stand-in leaves one routine undefined. Its host namesake is not to blame.
    called = {call.routine for plan in plans for call in plan.calls()}
    undefined = Routine("team_translate_pe", level="thread")
    called |= {undefined, undefined._replace(level="host")}
    assert backend.build(called, lambda *_: None) == {undefined: "is declared, but does not link"}


@pytest.mark.slow
def test_every_call_on_offer_compiles(with_mpi, tmp_path):
    lines = ['#include "rocshmem_dialect.h"']
    for routine in (each for each in with_mpi.contract.names if each.traits.kind != "process"):
        element = with_mpi.elements.get(routine.type)
        number, statements = c_call(routine, partial(with_mpi.expression, routine), element)
        side = "__device__" if routine.level in DEVICE_LEVELS else "__host__"
        lines.append(f"{side} void call_{number}(const int64_t *a) {{ {' '.join(statements)} }}")
    for name, text in {**sources.headers(*with_mpi.headers), "calls.cu": "\n".join(lines)}.items():
        (tmp_path / name).write_text(text)
    language = with_mpi.source_flags("calls.cu")
    compile_with(
        with_mpi,
        tmp_path,
        "-I.",
        f"-I{GPU_SOURCES}",
        *language,
        "-c",
        "-fsyntax-only",
        "calls.cu",
    )


def test_no_declared_routine_is_overlooked(with_mpi, tmp_path):
    header = with_mpi.headers[1]
    text = compile_with(with_mpi, tmp_path, "-x", "hip", "--cuda-host-only", "-E", header)
    declared = set(re.findall(r"\b(rocshmem_\w+)\(", text))
    own = (routine for routine in with_mpi.contract.names if routine.traits.kind != "process")
    calls = " ".join(spelled(with_mpi, routine) for routine in own)
    unused = declared - set(re.findall(r"\w+", calls))
    assert len(declared) > 250
    assert not [name for name in unused if not NEVER_CALLED.fullmatch(name)]


@pytest.mark.parametrize(
    ("routine", "call"),
    [
        (
            Routine("broadcast", "int", level="wave"),
            "rocshmem_int_broadcast_wave(team, dest, source, nelems, root)",
        ),
        (
            Routine("fcollect", "mem", level="wg"),
            "(rocshmem_ctx_fcollectmem_wg(ROCSHMEM_CTX_DEFAULT, team, dest, source, nelems), 0)",
        ),
        (
            Routine("sum_reducescatter", "int", True, "wave"),
            "rocshmem_ctx_int_sum_reduce_scatter_wave(ctx, team, dest, source, nelems)",
        ),
        (
            Routine("sum_reduce", "int", level="stream"),
            "(take_hip_error(), rocshmem_ctx_int_sum_reduce_on_stream(host_context(), team, "
            "dest, source, nelems, stream))",
        ),
        (
            Routine("broadcast", "int"),
            "(rocshmem_ctx_int_broadcast(host_context(), team, dest, source, nelems, root), 0)",
        ),
        (Routine("team_barrier"), "(rocshmem_barrier(team), 0)"),
        (
            Routine("team_barrier", level="thread"),
            "(rocshmem_ctx_barrier(ROCSHMEM_CTX_DEFAULT, team), 0)",
        ),
        (
            Routine("signal_op", level="thread"),
            "(sig_op == ROCSHMEM_SIGNAL_SET ? rocshmem_signal_set(sig_addr, signal, pe) "
            ": rocshmem_signal_add(sig_addr, signal, pe))",
        ),
        (
            Routine("team_create_ctx", level="wg"),
            "__syncthreads_or(rocshmem_wg_team_create_ctx(team, options, ctx_out))",
        ),
    ],
    ids=lambda value: f"{value}@{value.level}" if isinstance(value, Routine) else "",
)
def test_calls_that_differ_from_the_table(with_mpi, routine, call):
    assert spelled(with_mpi, routine) == call


@pytest.mark.parametrize(
    "case",
    [
        "put/host/pes=2,dtype=long",
        "atomic/host/pes=2,dtype=int,op=swap",
        "reduce/host/pes=2,dtype=int",
        "broadcast/host/pes=2,dtype=int",
    ],
)
def test_host_calls_that_abort_without_mpi_are_unsupported(rocshmem_root, with_mpi, case):
    assert not parse_case(case).plan(with_mpi.contract, 1).composed
    with pytest.raises(Unsupported, match="bootstrap=default"):
        parse_case(case).plan(opened(rocshmem_root).contract, 1)


@pytest.mark.parametrize(
    ("case", "call"),
    [
        ("signal_op/thread/pes=2", "rocshmem_signal_set("),
        ("reduce/stream/pes=2,dtype=int", "_on_stream(host_context(),"),
    ],
)
def test_a_stand_alone_program_spells_such_calls_too(with_mpi, tmp_path, case, call):
    case = parse_case(case)
    result = Result(case.id, case.tester.name, "rocshmem", case.level, case.pes, "pass")
    library = with_mpi.probe(to_run=False)
    source = Bundle.of(Finding(case, [result]), with_mpi, library, RunOptions()).source
    assert call in source
    (tmp_path / "repro.hip").write_text(source)
    flags = ["-Wall", "-Werror", "--cuda-host-only", "-c", "-fsyntax-only"]
    compile_with(with_mpi, tmp_path, *with_mpi.source_flags("repro.hip"), *flags, "repro.hip")


def test_only_a_kernel_may_run_out_of_contexts(with_mpi):
    assert "CTX-3" in parse_case("context_exhaustion/wg/pes=2").plan(with_mpi.contract, 1).cited
    with pytest.raises(Unsupported, match="host contexts run out"):
        parse_case("context_exhaustion/host/pes=2").plan(with_mpi.contract, 1)


@pytest.mark.parametrize(
    ("version", "copies_without_mpi", "ranks"),
    [("3.4.0", False, 2), ("3.5.0", True, 2), ("3.9.0", True, 4)],
)
def test_what_the_headers_do_not_show_goes_by_version(
    rocshmem_root, tmp_path, version, copies_without_mpi, ranks
):
    root = edited(rocshmem_root, tmp_path, "rocshmem_config.h", '"3.9.0"', f'"{version}"')
    backend = opened(root)
    assert backend.contract.offers("put", "mem") == copies_without_mpi
    # The start goes to both sides, as the manual says, whatever the version does.
    assert spelled(backend, Routine("tile_put", "float", level="wg")).count("1, 1)") == ranks
    plan = parse_case("tile_put/wg/pes=2,tile=2x3x2x5").plan(backend.contract, 1)
    assert bool(plan.composed) == (ranks < 4)


@pytest.mark.parametrize(
    ("header", "old", "new", "lacking"),
    [
        ("rocshmem_config.h", '"3.9.0"', '"3.5.0"', set()),
        ("rocshmem_common.hpp", "ROCSHMEM_TILE_ELEMENT_", "ANOTHER_", TILE_REDUCTIONS),
        ("rocshmem_TILE.hpp", "ROUTINE(broadcast", "ROUTINE(another", {"tile_broadcast"}),
    ],
    ids=["an older version", "reductions are stubs", "no broadcast"],
)
def test_native_tiles_are_those_that_the_headers_hold(
    rocshmem_root, tmp_path, header, old, new, lacking
):
    backend = opened(edited(rocshmem_root, tmp_path, header, old, new))
    assert native_tiles(backend) == TILES - lacking
    for tester, family in (("tile_broadcast",) * 2, ("tile_reduce", "tile_sum_reduce")):
        plan = parse_case(f"{tester}@founding/wg/pes=2").plan(backend.contract, 1)
        assert bool(plan.composed) == (family in lacking)


@pytest.mark.parametrize(
    ("transports", "settings", "has_tiles"),
    [
        ("RO", Settings(), False),
        ("GDA", Settings(env={"ROCSHMEM_BACKEND": "ipc"}), False),
        ("IPC", Settings(launcher="mpirun -n {pes}"), True),
        ("IPC RO", Settings(), True),
        ("IPC RO", Settings(env={"ROCSHMEM_BACKEND": "ro"}), False),
        ("IPC GDA", Settings(launcher="mpirun -n {pes}"), False),  # it may span hosts
        ("IPC GDA", Settings(launcher="mpirun -n {pes}", env={"ROCSHMEM_BACKEND": "ipc"}), True),
    ],
)
def test_tiles_are_unsupported_off_the_ipc_transport(
    rocshmem_root, tmp_path, transports, settings, has_tiles
):
    defines = "\n".join(f"#define USE_{name}" for name in transports.split())
    root = edited(rocshmem_root, tmp_path, "rocshmem_config.h", "#define USE_IPC", defines)
    backend = opened(root, settings)
    assert native_tiles(backend) == (TILES if has_tiles else set())
    for case in ("tile_put/wave/pes=2", "tile_broadcast@founding/wg/pes=2"):
        with nullcontext() if has_tiles else pytest.raises(Unsupported, match="IPC"):
            assert not parse_case(case).plan(backend.contract, 1).composed


@pytest.mark.parametrize("level", ["thread", "wave"])
def test_only_its_own_tester_calls_a_sync_that_takes_the_whole_workgroup(with_mpi, level):
    def syncs(tester):
        plan = parse_case(f"{tester}/{level}/pes=2").plan(with_mpi.contract, 1)
        return {call.routine.family for call in plan.calls() if call.routine.traits.kind == "sync"}

    assert syncs("tile_broadcast") == syncs("tile_gather") == {"team_barrier"}
    assert syncs("team_sync") == {"team_sync"}


@pytest.mark.parametrize(
    "name", ["QuietOnStream", "SignalOpsOnStream", "TeamCtxInfra", "TeamCtxSharedInfra"]
)
def test_its_own_testers_names_select_cases_that_it_can_run(rocshmem_root, name):
    contract, planned = opened(rocshmem_root).contract, []
    for case in select(Selection([name], suite="quick")):
        with suppress(Unsupported):
            planned.append(case.plan(contract, 1))
    assert planned


def test_the_link_line_comes_from_its_cmake_package(rocshmem_root, tmp_path):
    root = shutil.copytree(rocshmem_root, tmp_path / "root")
    assert "-lnuma" not in opened(root).libraries()
    (root / "lib/rocm_sysdeps/lib").mkdir(parents=True)
    (root / "lib/cmake/rocshmem").mkdir(parents=True)
    items = (
        r"\$<\$<BOOL:OFF>:MPI::MPI_CXX>;Threads::Threads;hip::device;dl;"
        r"hsa-runtime64::hsa-runtime64;\$<\$<NOT:\$<BOOL:1>>:stdc++fs>;"
        r"\$<\$<BOOL:ON>:hsakmt::hsakmt>;"
        r"\$<LINK_ONLY:\$<\$<OR:\$<BOOL:OFF>,\$<BOOL:ON>>:numa::numa>>;"
        r"\$<LINK_ONLY:rocprofiler-register::rocprofiler-register>"
    )
    (root / "lib/cmake/rocshmem/rocshmem-targets.cmake").write_text(
        f'set_target_properties(roc::rocshmem PROPERTIES\n  INTERFACE_LINK_LIBRARIES "{items}"\n)'
    )
    line = " ".join(opened(root).libraries())
    assert f"-L{root}/lib/rocm_sysdeps/lib " in line
    assert line.endswith(
        " -pthread -ldl -lhsa-runtime64 -lhsakmt -ldrm -ldrm_amdgpu -lnuma -lnuma"
        " -lrocprofiler-register"
    )


def test_it_says_that_it_has_not_run_on_hardware(cli):
    assert "not yet run on hardware" in cli("backends", "rocshmem").text
