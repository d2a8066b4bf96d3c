"""A litmus test fails on its forbidden outcome, and says how far its pass can be trusted."""

import pytest

SHORT = "litmus/{}/pes=2,rounds=32,shape={}"


@pytest.mark.parametrize(
    ("fault", "level", "shape"),
    [("fence_does_nothing", "host", "write_write"), ("quiet_does_nothing", "thread", "write_read")],
)
def test_a_forbidden_outcome_fails_and_is_counted(cli, fault, level, shape):
    case = SHORT.format(level, shape)
    run = cli(
        "run", case, "--backend", "sim", "--option", f"fault={fault}", "--repeat", 8, report=True
    )
    ordered, _ = run.results[0]["histograms"].values()
    assert run.code == 1 and sum(ordered.values()) == 32
    assert any(rounds for outcome, rounds in ordered.items() if "forbidden" in outcome)


@pytest.mark.parametrize(("backend", "trusted"), [("sim", True), ("shm", False)])
def test_a_pass_is_worth_what_its_control_shows(cli, tmp_path, backend, trusted):
    """On shm an atomic is complete at once, so the control cannot show its weak outcome."""
    pages = ("--markdown", "r.md", "--html", "r.html")
    run = cli("run", SHORT.format("host", "write_read"), "--backend", backend, *pages, report=True)
    (result,) = run.having("pass")
    assert result["histograms"]["write_read with a quiet"] == {"x=0 (forbidden)": 0, "x=1": 32}
    assert bool(result["histograms"]["write_read with no quiet"]["x=0 (weak)"]) == trusted
    for text in (run.text, *((tmp_path / name).read_text() for name in pages[1::2])):
        assert "x=0 (weak)" in text and ("proves little" in text) != trusted


@pytest.mark.parametrize(("asked", "rounds"), [("", 64), (",rounds=100", 100)])
def test_the_reference_library_cuts_only_the_default_rounds(cli, asked, rounds):
    run = cli("run", f"litmus/host/pes=2{asked}", "--backend", "sim", report=True)
    (result,) = run.having("pass")
    assert [sum(each.values()) for each in result["histograms"].values()] == [rounds, rounds]
