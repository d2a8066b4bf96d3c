"""What a failure says of where a wrong value came from."""

import pytest

# Each group fetches the signal that another should have. The library is right, the tester wrong.
MIXED_UP = '''
from shmemtest.api import Axes, Tester


class MixedUp(Tester):
    """Each fetch returns the other buffer's signal."""

    name = "mixed_up"
    subjects = ("signal_fetch",)
    levels = ("wg",)
    concurrent = True
    axes = Axes(other_name=("signal", "flag"), owner=(0, 1))

    def build(self, plan, case):
        first, second = (plan.buffer(name, "uint64", 4) for name in ("signal", case.other_name))
        groups = plan.groups()
        groups[0].on(0).signal_fetch(first[3])
        fetched = groups[-1].on(0).signal_fetch(second[3])
        plan.expect(fetched, on=0, equals=first[3].of(case.owner), rule="SIG-4")
'''


@pytest.mark.parametrize(
    ("axes", "found", "wanted"),
    [
        ("workgroups=2", "PE 0's signal[3] of group 1", "PE 0's signal[3] of group 0"),
        ("workgroups=2,owner=1", "PE 0's signal[3] of group 1", "PE 1's signal[3] of group 0"),
        (
            "workgroups=1",
            "PE 0's signal[3] in buffer 2 of the 2 of that name",
            "PE 0's signal[3] in buffer 1 of the 2 of that name",
        ),
        ("workgroups=2,other_name=flag", "PE 0's flag[3]", "PE 0's signal[3]"),
    ],
)
def test_buffers_of_one_name_are_told_apart(cli, tmp_path, axes, found, wanted):
    (tmp_path / "mixed_up.py").write_text(MIXED_UP)
    settings = [word for axis in axes.split(",") for word in ("--set", axis)]
    run = cli("run", "./mixed_up.py", "--pes", 2, "--suite", "quick", *settings, report=True)
    messages = [result["message"] for result in run.having("fail")]
    assert any(f"that is {found}, not {wanted}" in message for message in messages), messages
