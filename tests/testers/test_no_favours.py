"""Testers give a library no spare room or easy arguments, which would hide real defects."""

from contextlib import suppress
from dataclasses import replace

import pytest
from support import preload

from shmemtest.api import Unsupported, View
from shmemtest.backends.reference.library import contract
from shmemtest.suite.selection import Selection, select

PSYNC_OVERRUN = """
void shmem_alltoall32(void *d, void *s, size_t n, int start, int log, int size, long *psync)
{
    REAL(shmem_alltoall32)(d, s, n, start, log, size, psync);
    psync[1] = -1; /* SHMEM_ALLTOALL_SYNC_SIZE is 1, and SHMEM_SYNC_SIZE 3 */
}"""
ZERO_EXIT_HANGS = """
void shmem_global_exit(int status)
{
    while (!status)
        pause();
    REAL(shmem_global_exit)(status);
}"""
INITIALISED_DATA_IS_LOST = """
#include <link.h>
static int holds(struct dl_phdr_info *program, size_t size, void *address)
{
    const ElfW(Phdr) *part = program->dlpi_phdr;
    for (int left = program->dlpi_phnum; left--; part++)
        if ((size_t)address - program->dlpi_addr - part->p_vaddr < part->p_filesz)
            return 1;
    return 0;
}
void shmem_long_put(long *dest, long *source, size_t n, int pe)
{
    if (!dl_iterate_phdr(holds, dest))
        REAL(shmem_long_put)(dest, source, n, pe);
}"""


@pytest.mark.parametrize(
    ("source", "case", "status", "told"),
    [
        (
            PSYNC_OVERRUN,
            "alltoall/host/pes=2,count=33,source_offset=1,via=set",
            "fail",
            "guard byte 1 after psync",
        ),
        (ZERO_EXIT_HANGS, "global_exit/host/pes=2,status=zero", "timeout", "no progress"),
        (INITIALISED_DATA_IS_LOST, "static_variables/host/pes=2", "fail", "never written"),
    ],
    ids=["psync", "exit", "data"],
)
@pytest.mark.slow
def test_it_is_caught_and_reproduced(cli, tmp_path, ompi5, source, case, status, told):
    assert case in [each.id for each in select(Selection([case.partition("/")[0]], ["host"]))]
    options = [*ompi5, *preload(tmp_path, source), "--timeout", 2]
    made = cli("repro", case, *options, "--budget", 0, "--tries", 1)
    assert made.code == 1 and f"{status.upper()} {case}" in made.out and told in made.text
    assert "The program reproduces the failure" in made.text, made.out


def test_a_library_that_takes_only_the_heap_gets_no_private_buffer():
    heap_only, given = replace(contract(), spaces=("heap",)), set()
    for case in select(Selection(suite="quick")) + select(Selection(["group_transfer"])):
        with suppress(Unsupported):
            for call in case.plan(heap_only, 1).calls():
                views = (arg for _, _, arg in call.arguments() if isinstance(arg, View))
                given.update((case.tester.name, view.buffer.space) for view in views)
    assert ("put", "heap") in given
    assert not [tester for tester, space in given if space in ("private", "static")]
