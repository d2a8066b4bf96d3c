"""For every tester, a case that passes on Open MPI 5 also passes as a printed program.

Starting the library costs far more than any of these programs. So those that start it in the
usual way are linked into one executable, which calls their `main` functions in turn.
"""

from collections import defaultdict
from itertools import count

import pytest
from support import example, try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.errors import Unsupported
from shmemtest.fuzz.generator import generate
from shmemtest.plan.data import Startup
from shmemtest.suite.factory import parse_case
from shmemtest.suite.selection import Selection, select

PARTS = 8
DRIVER = """
#include <shmem.h>
#include <stdio.h>
void do_nothing(void) {}
static int run(const char *id, int (*program)(void)) {
    if (shmem_my_pe() == 0) fprintf(stderr, "running %%s\\n", id);
    int wrong = program();
    shmem_barrier_all();
    return wrong;
}
int main(void) {
    int wrong = 0;
    shmem_init();
    %s
    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\\n");
    return wrong;
}
"""


def one_case_each(contract, part):
    """For this part of the testers: the first case that the library supports, best on two PEs."""
    cases = defaultdict(list)
    for case in select(Selection(suite="quick", levels=["host"]), ["host"]):
        cases[case.tester.name].append(case)
    for name in sorted(cases)[part::PARTS]:
        for case in sorted(cases[name], key=lambda case: abs(case.pes - 2)):
            try:
                case.plan(contract, 1)
            except Unsupported:
                continue
            yield case
            break


def can_share_a_launch(bundle):
    plan = bundle.plan
    is_plain = plan.startup == Startup() and not plan.snippet and not bundle.unjudged
    return is_plain and bundle.filename == "repro.c"


def linked_together(bundles):
    """The files of one program that runs all of these, which have the same number of PEs."""
    files, calls = {}, []
    for number, bundle in enumerate(bundles):
        names = {
            "main": f"main{number}",
            "shmem_init": "do_nothing",
            "shmem_finalize": "do_nothing",
        }
        defines = "".join(f"#define {old} {new}\n" for old, new in names.items())
        # run.sh wants one such line from each PE, and that is the driver's.
        files[f"part{number}.c"] = defines + bundle.source.replace("FINISHED: ", "ended: ")
        calls.append(
            f'int main{number}(void); wrong |= run("{bundle.finding.case.id}", main{number});'
        )
    first = bundles[0]
    first.recipe = first.recipe._replace(build=[*first.recipe.build, *files])
    return first.program_files() | files | {"repro.c": DRIVER % "\n    ".join(calls)}


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_a_passing_case_of_each_tester_passes_as_a_program(cli, ompi5, part):
    backend = open_backend("openshmem", Settings({"root": ompi5[-1].removeprefix("root=")}))
    library = backend.probe()
    ids = [case.id for case in one_case_each(library.contract, part)]
    passed = cli("run", *ids, *ompi5, "--timeout", 10, report=True).having("pass")
    assert len(passed) > len(ids) / 2

    programs, by_pes = {}, defaultdict(list)
    for case in (parse_case(result["id"]) for result in passed):
        bundle = example((backend, library), case)
        if can_share_a_launch(bundle):
            by_pes[case.pes].append(bundle)
        else:
            programs[case.id] = bundle.program_files()
    programs |= {f"all on {pes} PEs": linked_together(some) for pes, some in by_pes.items()}
    print(f"{len(passed)} of {len(ids)} cases pass, and make {len(programs)} programs")
    runs = {name: try_out(files) for name, files in programs.items()}
    assert {
        name: run.output for name, run in runs.items() if run.outcome not in ("pass", "unjudged")
    } == {}


@pytest.mark.slow
def test_generated_histories_pass_as_programs(ompi5):
    """The first program that has each of these calls, and a series."""
    backend = open_backend("openshmem", Settings({"root": ompi5[-1].removeprefix("root=")}))
    library = backend.probe()
    calls = ("realloc", "calloc", "align", "ctx_create", "atomic_xor", "min_reduce", "clear_lock")
    numbers = [
        next(n for n in count() if call in {op.call for op in generate(n, 1)}) for call in calls
    ]
    axes = "pes=2,most=9,most_rounds=3,plain=handover+poll"
    ids = [f"fuzz/host/{axes},program={number}" for number in numbers]
    ids.append(f"{ids[0]},then={numbers[1]}+{numbers[3]}")
    bundles = [example((backend, library), parse_case(each)) for each in ids]
    run = try_out(linked_together(bundles))
    assert run.outcome == "pass", run.output
