"""With MPI, rocSHMEM's host calls may end only if their target makes progress in MPI."""

import subprocess

import pytest

# Stands in for Open MPI, and leaves a file behind if it is asked to make progress.
LIBRARY = """
#include <fcntl.h>
#include <unistd.h>

int MPI_Initialized(int *flag)
{
    *flag = IS_RUNNING;
    return 0;
}

int opal_progress(void) { return close(creat(WITNESS, 0600)); }
"""


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.slow
def test_an_idle_pe_makes_progress_only_in_an_mpi_that_runs(
    cli, emulated_gpu, tmp_path, is_running
):
    library, witness = tmp_path / "libmpi.so", tmp_path / "progressed"
    macros = [f"-DIS_RUNNING={int(is_running)}", f'-DWITNESS="{witness}"']
    shared = ["-shared", "-fPIC", "-Wl,-soname,libmpi.so", "-o", library]
    subprocess.run(["cc", *macros, *shared, "-x", "c", "-"], input=LIBRARY, text=True, check=True)

    preload = ["--env", f"LD_PRELOAD={library}"]
    outcome = cli("run", "get/host/pes=2", *emulated_gpu, *preload, report=True)

    assert [result["status"] for result in outcome.results] == ["pass"]
    assert witness.exists() == is_running
