"""A routine's other spellings and the library's headers, on Open MPI 4 with planted faults."""

import subprocess

import pytest
from support import DATA, preload

from shmemtest.backends.openshmem.names import owed_contract
from shmemtest.backends.openshmem.spellings import overloads_in
from shmemtest.suite.selection import Selection, select

NARROW_FADD = """
long shmem_long_fadd(long *target, long value, int pe)
{
    return (int)REAL(shmem_long_fadd)(target, value, pe);
}
"""


@pytest.fixture
def faulty(ompi4):
    compiler = f"cc=oshcc -I{DATA}/faulty_header"
    return lambda *flags: [*ompi4, "--option", " ".join((compiler, *flags))]


@pytest.mark.slow
def test_an_old_name_that_returns_32_bits(cli, ompi4, tmp_path):
    library = [*ompi4, *preload(tmp_path, NARROW_FADD)]
    of_standard_suite = ["atomic/host/op=fetch_add,dtype=long", "--set", "timing=off"]
    run = cli("run", *of_standard_suite, *library, "--pes", 2, report=True)
    failures = run.having("fail")
    assert run.code == 1
    assert [each["routines"] for each in failures] == [["shmem_long_fadd"], ["shmem_fadd"]]
    assert cli("repro", failures[0]["id"], *library, "--budget", 0, "--tries", 1).code == 1
    assert "shmem_long_fadd(" in (tmp_path / "repro/repro.c").read_text()
    assert subprocess.run(["sh", "repro/run.sh"], cwd=tmp_path).returncode == 1


@pytest.mark.slow
def test_a_wrong_macro_or_overload_fails_that_spelling_alone(cli, faulty):
    wanted = {
        "atomic/host/pes=2,op=inc,spelling=generic": "wrong",
        "atomic/host/pes=2,op=set,spelling=generic": "unbuilt",
        "atomic/host/pes=2,op=add,spelling=generic": None,
        "atomic/host/pes=2,op=inc,spelling=cxx": None,
        "p/host/pes=2,spelling=cxx": "wrong",
        "p/host/pes=2,spelling=generic": None,
        "wait_until/host/pes=2,spelling=deprecated": None,
    }
    results = cli("run", *wanted, *faulty(), report=True).results
    assert {each["id"]: each.get("failure", {}).get("kind") for each in results} == wanted
    assert {each["status"] for each in results} == {"pass", "fail"}
    found = cli("repro", "p/host/pes=2,spelling=cxx", *faulty(), "--budget", 0, "--tries", 1)
    assert "repro.cpp" in found.text and "reproduces the failure" in found.text


def test_each_fault_of_a_header_fails_its_own_check(cli, faulty):
    checks = ["prototype/host/dtype=long", "constant/host/language=c", "--set", "spelling=typed"]
    run = cli("run", *checks, *faulty("-DPROTOTYPES"), report=True)
    assert {each["id"].partition("pes=1")[2] for each in run.having("fail")} == {
        *("", ",call=g", ",call=p", ",constant=ctx_nostore"),
        *(f",constant={name},underscore=yes" for name in ("cmp_le", "vendor_string")),
    }
    assert len(run.having("pass")) > 50
    assert run.report["coverage"]["routines_called"] == []
    found = cli("repro", "prototype/host/pes=1,call=p", *faulty("-DPROTOTYPES"), "--tries", 1)
    assert found.code == 1 and "reproduces the failure" in found.text


def test_a_library_without_c_headers_lists_and_passes_none_of_it(command, results):
    cases = ("put/host/pes=2,spelling=generic", "header/host/pes=1")
    assert command("run", *cases, "--json", "r.json")[0] == 3
    assert [result["status"] for result in results("r.json")] == ["unsupported"] * 2
    assert not any("spelling" in case.id for case in select(Selection(["put"], suite="quick")))


def test_other_spellings_only_add_to_a_suite():
    selection = Selection(["atomic/host", "malloc"])
    plain, whole = ([c.id for c in select(selection, contract=c)] for c in (None, owed_contract()))
    assert plain == [name for name in whole if "spelling" not in name] != whole


def test_overloads_are_told_by_their_first_pointer():
    header = """
        inline void shmem_put(shmem_ctx_t ctx, int8_t* dest, const int8_t* source, size_t n);
        inline long shmem_g(const unsigned long *source, int pe);
        int shmem_sum_reduce(shmem_team_t team,
                             long double *dest, const long double *source);
        void shmem_putmem(void *dest, const void *source);
    """
    assert overloads_in(header) == {
        ("shmem_put", "schar", True),
        ("shmem_g", "ulong", False),
        ("shmem_sum_reduce", "longdouble", False),
    }
