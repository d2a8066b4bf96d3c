"""The build and launch lines of a program for a GPU library."""

import shlex
from collections.abc import Mapping, Sequence

from shmemtest.backends.dialect import GpuDialect, Recipe
from shmemtest.backends.native.gpu import GpuBackend
from shmemtest.backends.native.tools import user_launcher, wrapped

_RANK = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-$SLURM_PROCID}}}"


def gpu_recipe(
    backend: GpuBackend,
    dialect: GpuDialect,
    pes: int,
    environment: Mapping[str, str],
    prelude: Sequence[str] = (),
) -> Recipe:
    launcher = backend.settings.launcher
    build = [*backend.compiler, *backend.flags(backend.device.arch), *backend.include_flags]
    # Past the source, a compiler must again tell a file's language by its name.
    source = f"repro.{dialect.suffix}"
    language = backend.source_flags(source)
    build += [*language, source, *("-x", "none") * ("-x" in language)]
    build += ["-o", "repro", *backend.libraries()]
    launch = wrapped("./repro", backend.settings.wrap)
    if launcher and dialect.by_id:
        launch = ["sh", "-c", f"exec {shlex.join(launch)} {_RANK}"]
    return Recipe(
        dialect,
        backend.contract,
        build,
        [*user_launcher(launcher, pes), *launch] if launcher else launch,
        {**backend.compiler_environment, **environment},
        [*prelude, *["rm -f job_id"] * dialect.by_id],
        per_pe=not launcher,
    )
