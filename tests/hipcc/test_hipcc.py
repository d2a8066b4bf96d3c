"""shmemtest-hipcc, through the installed command and the programs that it makes."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from support import DATA, need

HIPCC = Path(sysconfig.get_path("scripts"), "shmemtest-hipcc")


@pytest.fixture(scope="module", autouse=True)
def clang():
    need(shutil.which("clang++-19") or shutil.which("clang++-22"), "clang 19 or 22")


def run(*command, cwd=None, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=120
    )


def succeed(*command, **settings):
    done = run(*command, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def findings(program, seed=0):
    lines = map(str.split, succeed(program, SHMEMTEST_HIP_SEED=str(seed)).splitlines())
    return {name: list(map(int, numbers)) for name, *numbers in lines}


def on_a_gpu(wave):
    """What the kernels of semantics.hip find on an AMD GPU with waves of this many lanes."""
    quarter = wave // 4
    return {
        "active_in_branch": [quarter, *[-3 * quarter] * 3] * quarter + [2, -6, -6, -6] * 2,
        "active_in_loop": [wave, wave, 10000 * quarter + 100 * quarter + wave, wave],
        "active_at_loop_top": [3 * wave] * 2,
        "active_by_pointer": [-quarter, 3 * quarter],
        "rotate_in_place": [(lane + 3) % wave for lane in range(wave)],
        "shift_structs": list(range(wave)),
        "read_after_long_loop": [2 * (wave - 1)] * wave,
        "lanes_wait_for_each_other": [0],
        "shuffles": [1_02_00_03, 3_00_03, 3_02_01_03, 2_03_02_03],
        "coordinates": [100 * group + thread % wave for group in range(4) for thread in range(80)],
        "shared_variables": [1001000 * group + 127 - i for group in range(4) for i in range(128)],
        "shared_in_struct": [0, 1, 2, 3],
        "barrier_after_exit": [64] * 128,
        "workgroups_meet": [64] * 64,
        "assembly": [0xFE, -2, 0xFE, 7, 0, 5],
        "misaligned_vector": [2],
        "arguments": [-3, 19, 1, 4, 7, 2, 1],
        "streams_overlap": [10, 11, 1],
        "streams_in_order": [1, 1, 2, 2],
        "too_many_threads": [0, 1],
        "captured": [0, 0],
        "replayed": [7, 5],
        "replayed_again": [7, 6],
        "bad_captures": [1, 1, 0],
        "another_process": [41, 42],
    }


@pytest.mark.parametrize(("arch", "wave"), [("gfx90a", 64), ("gfx1100", 32)])
def test_kernels_behave_as_on_a_gpu_under_every_seed(tmp_path, arch, wave):
    program = tmp_path / "semantics"
    succeed(HIPCC, "-O2", f"--offload-arch={arch}", DATA / "hip/semantics.hip", "-o", program)
    orders = []
    for seed in (1, 2, 3, 1):
        found = findings(program, seed)
        orders.append(tuple(found.pop("order_of_waves")))
        assert found == on_a_gpu(wave)
    assert all(sorted(order) == list(range(8)) for order in orders)
    assert len(set(orders)) == 3
    assert orders[0] == orders[3]


def test_address_sanitizer_sees_device_memory_shared_memory_and_local_arrays(tmp_path):
    program = tmp_path / "overrun"
    succeed(HIPCC, "-g", "-fsanitize=address", DATA / "hip/overrun.hip", "-o", program)
    for kind in ("global", "shared", "local"):
        succeed(program, kind, "9")
        done = run(program, kind, "10")
        assert done.returncode != 0, kind
        assert "AddressSanitizer" in done.stderr
        assert "WRITE of size 4" in done.stderr


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("*p = __builtin_amdgcn_ds_swizzle(*p, 1);", "__builtin_amdgcn_ds_swizzle"),
        ('asm volatile("v_mov_b32 %0, 1" : "=v"(*p));', "v_mov_b32"),
        ('asm volatile("flat_load_dword %0, %1 offset:4" : "=v"(*p) : "v"(p));', "offset:4"),
        ('asm volatile("s_waitcnt 0; nothing\\ns_trap 2");', "s_trap"),
    ],
)
def test_what_cannot_be_mapped_is_an_error_that_names_it(tmp_path, statement, named):
    (tmp_path / "odd.hip").write_text(f"__global__ void odd_kernel(int *p) {{ {statement} }}\n")
    done = run(HIPCC, "-c", "-include", "hip/hip_runtime_api.h", "odd.hip", cwd=tmp_path)
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert all(word in message for word in (named, "odd.hip", "odd_kernel"))
    assert not (tmp_path / "odd.o").exists()


def test_without_clang_it_says_what_to_install(tmp_path):
    done = run(HIPCC, "-c", DATA / "hip/overrun.hip", cwd=tmp_path, PATH=str(tmp_path))
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert "clang-19" in message


@pytest.mark.parametrize(
    "arguments", [[], ["-o"], ["missing.hip"], ["-S", "missing.hip"], ["@no"], ["@open-quote"]]
)
def test_a_bad_command_line_gets_one_line(tmp_path, arguments):
    (tmp_path / "open-quote").write_text("-I'unclosed")
    done = run(HIPCC, *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1


def test_options_are_not_taken_for_files(tmp_path):
    (tmp_path / "a b.hip").write_text("#include <string.h>\nint main() { return strlen(LIB); }\n")
    succeed(HIPCC, '-DLIB="x.so"', "-DUNUSED=libmpi.so", "-z", "now", "a b.hip", cwd=tmp_path)
    assert run(tmp_path / "a.out").returncode == 4


@pytest.mark.slow
def test_kernels_run_under_clang_22_too(tmp_path):
    need(shutil.which("clang++-22") and shutil.which("ld.lld-22"), "clang 22")
    for tool in ("clang++-22", "ld.lld-22", "ld.lld"):
        (tmp_path / tool).symlink_to(shutil.which(tool if "22" in tool else "ld.lld-22"))
    program = tmp_path / "semantics"
    assert "22." in succeed(HIPCC, "--version", PATH=str(tmp_path))
    succeed(HIPCC, DATA / "hip/semantics.hip", "-o", program, PATH=str(tmp_path))
    assert findings(program).items() > on_a_gpu(64).items()


CMAKE_PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(example LANGUAGES CXX)
        find_package(hip REQUIRED)
        find_package(hsa-runtime64 REQUIRED)
        add_library(part STATIC part.cpp)
        target_compile_options(part PUBLIC -fgpu-rdc)
        target_link_libraries(part PUBLIC hip::device hip::host hsa-runtime64::hsa-runtime64)
        add_executable(main main.cpp)
        target_link_libraries(main part)
    """,
    "part.h": "#define FACTOR 2\n",
    "part.cpp": """
        #include <hip/hip_runtime.h>
        #include "part.h"
        __device__ int scaled_wave() { return FACTOR * warpSize; }
    """,
    "main.cpp": """
        #include <hip/hip_runtime.h>
        __device__ int scaled_wave();
        __global__ void show() { printf("%d\\n", scaled_wave()); }
        int main() { show<<<1, 1>>>(); return hipDeviceSynchronize(); }
    """,
}


@pytest.mark.slow
def test_cmake_takes_it_as_the_compiler_and_follows_headers(tmp_path):
    need(shutil.which("cmake"), "cmake")
    for name, text in CMAKE_PROJECT.items():
        (tmp_path / name).write_text(text)
    rocm = succeed(HIPCC, "--print-rocm-path").strip()
    settings = [f"-DCMAKE_CXX_COMPILER={HIPCC}", f"-DCMAKE_PREFIX_PATH={rocm}"]
    succeed("cmake", "-B", "build", *settings, "-DGPU_TARGETS=gfx1100;gfx90a", cwd=tmp_path)
    succeed("cmake", "--build", "build", cwd=tmp_path)
    assert succeed(tmp_path / "build/main") == "64\n"
    (tmp_path / "part.h").write_text("#define FACTOR 3\n")
    succeed("cmake", "--build", "build", cwd=tmp_path)
    assert succeed(tmp_path / "build/main") == "96\n"
