"""A known failure is one defect: a symptom, in the call that failed, under some conditions."""

import pytest
from support import preload

from shmemtest.results.records import FAILURES

PUT = "put/host/pes=2"


def sim(fault):
    return "--backend", "sim", "--option", f"fault={fault}"


@pytest.fixture
def gated(cli, write):
    """The exit code of a run with a list of this one entry."""

    def gated(entry, *run):
        write("k.yaml", f"expect: [{{reason: known, race: true, {entry}}}]")
        return cli("run", *run, "--expect", "k.yaml").code

    return gated


def test_a_failure_has_the_facts_of_its_call(cli):
    case = "put/host/pes=3,call=put_nbi,count=17,ctx=created,dest_offset=1,dtype=int,remote=static"
    (result,) = cli("run", case, *sim("one_wrong_byte"), report=True).results
    (call,) = result["failure"]["calls"]
    wanted = {"routine": "shmem_ctx_int_put_nbi", "count": 17, "bytes": 68, "align": 4, "pes": 3}
    assert (
        call.items() >= (wanted | {"memory": "static", "ctx": "created", "peer": "other"}).items()
    )


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("routine: put, symptom: wrong", 0),
        ("routine: shmem_int_put, when: {bytes: 1..4K, memory: HEAP, in_place: false}", 0),
        ("when: {dtype: [int32, 'i?t'], count: 17}, rule: rma-1", 0),
        ("routine: put, symptom: [crash, hang, unwritten]", 1),
        ("routine: put, when: {memory: static}", 1),
        ("routine: put, when: {count: '>17'}", 1),
        ("routine: put, when: {cmp: eq}", 1),
        ("routine: put, rule: RMA-5", 1),
    ],
)
def test_an_entry_holds_to_its_symptom_and_conditions(gated, entry, code):
    assert gated(entry, f"{PUT},count=17,dtype=int", *sim("one_wrong_byte")) == code


@pytest.mark.parametrize("fault", ["put_crashes", "put_overrun"])
def test_routine_is_the_call_that_failed_whichever_tester_made_it(gated, fault):
    run = ("fence/host/pes=3,call=put", "malloc/host/pes=2,count=17", *sim(fault))
    assert gated("routine: put", *run) == 0
    assert gated("routine: [shmem_fence, shmem_malloc, shmem_barrier_all]", *run) == 1


def test_data_that_came_late_is_also_laid_on_the_poll_that_promised_it(gated):
    case = "signal_order/host/pes=2,count=1025,seen_by=signal_fetch"
    assert gated("routine: signal_fetch", case, *sim("signal_before_data")) == 0
    assert gated("routine: barrier_all", case, *sim("signal_before_data")) == 1


def test_a_get_that_overtakes_a_put_finds_stale_data(gated):
    case = "quiet/host/pes=3,count=9,reader=third"
    assert gated("routine: quiet, symptom: stale", case, *sim("quiet_does_nothing")) == 0


@pytest.mark.parametrize(("teams", "code"), [("overlapping", 0), ("world", 1)])
def test_a_collective_knows_how_many_teams_take_turns(gated, teams, code):
    case = f"back_to_back/host/pes=3,call=broadcast,teams={teams}"
    assert gated("when: {teams: '>1'}", case, *sim("broadcast_skips_root")) == code


@pytest.mark.parametrize(("call", "code"), [("put_nbi", 0), ("atomic_set", 1)])
def test_ctx_destroy_has_the_facts_of_what_it_completes(gated, call, code):
    case = f"ctx_completion/host/pes=2,call={call}"
    entry = "routine: ctx_destroy, when: {puts: yes, bytes: 8}"
    assert gated(entry, case, *sim("destroy_skips_quiet")) == code


def test_a_drafted_entry_holds_for_a_tester_that_it_has_not_seen(cli):
    where = ("--level", "host", "--pes", 2, *sim("one_wrong_byte"))
    cli("run", "put", *where, "--write-expect", "k.yaml")
    run = cli(
        "run",
        "put_sweep",
        "--set",
        "call=put",
        "--suite",
        "quick",
        *where,
        "--expect",
        "k.yaml",
        report=True,
    )
    assert run.code == 0 and run.having("xfail")


@pytest.mark.slow
def test_a_new_fault_of_a_listed_routine_is_red(cli, ompi4, tmp_path):
    shim = "int shmem_uint_test() { return 1; } void shmem_uint_wait_until() { for (;;) pause(); }"
    cases = [
        f"{name}/host/pes=2,dtype={t}"
        for name in ("test", "wait_until")
        for t in ("uint", "ushort")
    ]
    faulty = (*ompi4, *preload(tmp_path, shim), "--timeout", 1)
    run = cli("run", *cases, *faulty, "--expect", "openmpi4", report=True)
    assert [each["status"] for each in run.results] == ["fail", "xfail", "timeout", "xfail"]


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("when: {memroy: heap}", "'memory'"),
        ("when: {memory: hepa}", "'heap'"),
        ("when: {count: lots}", "'lots'"),
        ("when: {polling: maybe}", "'maybe'"),
        ("when: heap", "when"),
        ("routine: put, symptom: hangs", "'hang'"),
    ],
)
def test_a_wrong_condition_is_named_with_its_line(command, write, entry, named):
    write("e.yaml", f"expect:\n  - {{reason: x, {entry}}}\n")
    code, text = command("run", "init", "--expect", "e.yaml")
    assert code == 2 and "e.yaml:2: " in text and named in text


LATE_PUT = """
static char *late, data[64];
static int target;
void shmem_putmem(char *dest, const char *source, size_t bytes, int pe) {
    if (bytes == sizeof data) late = dest, target = pe;
    else REAL(shmem_putmem)(dest, source, bytes, pe);
}
void shmem_getmem(char *dest, const char *source, size_t bytes, int pe) {
    if (late) REAL(shmem_putmem)(late, data, sizeof data, target);
    late = 0;
    REAL(shmem_getmem)(dest, source, bytes, pe);
}"""


def test_a_listed_put_that_comes_late_does_not_spoil_the_next_case(cli, ompi4, tmp_path, write):
    write("k.yaml", "expect: [{reason: late, routine: put, symptom: unwritten, race: true}]")
    cases = (f"{PUT},count=64", "get/host/pes=2,count=4096,timing=latency")
    faulty = (*ompi4, *preload(tmp_path, LATE_PUT), "--expect", "k.yaml")
    run = cli("run", *cases, *faulty, report=True)
    assert {each["tester"]: each["status"] for each in run.results} == {
        "put": "xfail",
        "get": "pass",
    }


TWO_DEFECTS = """
void shmem_putmem(char *dest, const char *source, size_t bytes, int pe) {
    REAL(shmem_putmem)(dest, source, bytes == 1 || bytes > 64 ? bytes - 1 : bytes, pe);
}"""
TAIL = """
void shmem_float_sum_to_all(float *d, float *s, int n, int a, int b, int c, float *w, long *p) {
    REAL(shmem_float_sum_to_all)(d, s, n, a, b, c, w, p);
    if (n > 4) d[n - 1] = -3;
}"""


def shrunk(cli, tmp_path, *arguments):
    """The case of which `repro` has written the program."""
    assert cli("repro", *arguments, "--tries", 1, "-o", "bug").code == 1
    command = (tmp_path / "bug" / "README.md").read_text().partition("shmemtest repro ")[2]
    return command.split()[0]


@pytest.mark.slow
def test_repro_keeps_a_new_defect_apart_from_a_listed_one(cli, ompi4, tmp_path, write):
    write("k.yaml", "expect: [{reason: one byte is lost, routine: put, when: {bytes: 1}}]")
    faulty = (*ompi4, *preload(tmp_path, TWO_DEFECTS), "--expect", "k.yaml")
    (found,) = cli("run", f"{PUT},count=100", *faulty, report=True).having(*FAILURES)
    assert found["repro"].endswith("--expect k.yaml")
    assert "count=65" in shrunk(cli, tmp_path, found["id"], *faulty)


@pytest.mark.slow
def test_repro_drops_a_condition_that_only_changes_the_rule(cli, ompi4, tmp_path):
    case = "reduce/host/pes=2,count=9,dtype=float,in_place=yes,via=set"
    assert "in_place" not in shrunk(cli, tmp_path, case, *ompi4, *preload(tmp_path, TAIL))
