"""An example backend, for the small library in library/tiny.h."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shmemtest.backend_api import (
    Compiler,
    Contract,
    Dialect,
    Job,
    Library,
    Processes,
    Routine,
    Unavailable,
    find_command,
    standard_name,
)

HERE = Path(__file__).parent
ROUTINES = (
    *(Routine(family, "mem") for family in ("put", "get")),
    *(Routine(family) for family in ("quiet", "barrier_all", "sync_all", "my_pe", "n_pes")),
)


class Tiny(Dialect):
    """Builds with cc, and starts its PEs on this host over one shared file."""

    name = "tiny"
    summary = "An example: puts, gets and a barrier over one shared file"
    options = {"root": "the folder that holds tiny.h (default: the packaged one)"}
    header, source = HERE / "dialect.h", HERE / "dialect.c"

    def contract(self) -> Contract:
        names = {routine: f"tiny_{standard_name(routine)}" for routine in ROUTINES}
        return Contract(names, spaces=("heap", "private"))

    def compiler(self) -> Compiler:
        root = Path(self.settings.options.get("root", HERE / "library")).absolute()
        if not (root / "tiny.h").is_file():
            raise Unavailable(f"no tiny.h in {root}; name its folder with --option root=DIR")
        return Compiler([*find_command("cc", "C compiler", "install gcc"), "-O2", f"-I{root}"])

    def probe(self, *, to_run: bool = True) -> Library:
        return Library("Tiny", "1.0", self.contract(), self.compiler().command[0])

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        environment = {"TINY_FILE": str(job.scratch / "heaps")}
        yield Processes(self.runner(), self.launcher(job.pes), environment)
