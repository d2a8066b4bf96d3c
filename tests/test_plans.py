"""Properties of data patterns, case ids and suites."""

import itertools
import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shmemtest.plan.dtypes import COMPLEX_TYPES, DTYPES, HALF_TYPES, STANDARD_TYPES
from shmemtest.plan.patterns import NOISE, Operands
from shmemtest.plan.values import COMBINE
from shmemtest.suite import registry
from shmemtest.suite.axes import format_value
from shmemtest.suite.selection import Selection, select
from shmemtest.suite.sizes import parse_sizes
from shmemtest.suite.tester import defaults

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
keys = st.integers(0, 2**64 - 1)


@seeded
@given(st.sampled_from(list(DTYPES)), keys, st.integers(0, 50), st.integers(0, 50))
def test_a_pattern_does_not_depend_on_how_it_is_cut(name, key, start, length):
    whole = NOISE.values(DTYPES[name], key, 1, 0, 100)
    part = NOISE.values(DTYPES[name], key, 1, start, start + length)
    assert np.array_equal(part, whole[start : start + length])


@pytest.mark.parametrize("name", ["uint8", "int", "uint64"])
def test_data_uses_every_bit_and_differs_by_pe(name):
    first, second = (NOISE.values(DTYPES[name], 1, pe, 0, 64) for pe in (0, 1))
    assert np.bitwise_and.reduce(first) == 0
    assert np.invert(np.bitwise_or.reduce(first)) == 0
    assert (first == second).sum() <= 2


def exact(value):
    if isinstance(value, np.complexfloating):
        return complex(value)
    if isinstance(value, np.integer):
        return int(value)
    return Fraction(*np.longdouble(value).as_integer_ratio())


@seeded
@given(
    st.sampled_from([*STANDARD_TYPES, *HALF_TYPES, *COMPLEX_TYPES]),
    st.sampled_from(["sum", "prod"]),
    st.integers(1, 32).flatmap(lambda pes: st.permutations(range(pes))),
    keys,
)
def test_no_order_of_reducing_rounds_or_overflows(name, op, order, key):
    dtype = DTYPES[name]
    parts = [Operands(op, range(len(order))).values(dtype, key, pe, 0, 8) for pe in order]
    wraps = op == "sum" and dtype.numpy.kind == "u"
    total, wanted = parts[0], list(map(exact, parts[0]))
    for part in parts[1:]:
        total = COMBINE[op](total, part)
        pairs = zip(wanted, map(exact, part), strict=True)
        wanted = [a + b if op == "sum" else a * b for a, b in pairs]
        wanted = [value % 256**dtype.size for value in wanted] if wraps else wanted
        assert list(map(exact, total)) == wanted


@pytest.mark.parametrize(
    ("text", "sizes"),
    [("8,4K", [8, 4096]), ("4 KiB", [4096]), ("1.5k", [1536]), ("0:5", [0, 1, 2, 4, 5])],
)
def test_sizes(text, sizes):
    assert parse_sizes(text) == sizes


def test_every_id_is_shell_safe_and_names_its_case():
    for case in select(Selection(suite="quick")):
        assert re.fullmatch(r"[\w@/=,-]+", case.id)
        assert registry.parse_case(case.id).values == case.values


def test_no_released_default_changes():
    """An id leaves defaults out, so a changed default would give stored ids a new meaning."""
    released = json.loads(Path(__file__).with_name("released_defaults.json").read_text())
    for key, values in released.items():
        name, level = key.split("/")
        name, _, preset = name.partition("@")
        now = defaults(registry.testers()[name], level, preset)
        for axis, value in registry.split_axes(values).items():
            assert format_value(now[axis]) == value, f"{key} {axis}"


def test_the_standard_suite_pairs_every_value_and_uses_every_root():
    cases = select(Selection(["tile_broadcast"], ["wave"]))
    for first, second in itertools.combinations(("source_layout", "dest_layout", "tile", "pes"), 2):
        values = [cases[0].tester.axes_at("wave")[name].listed(4) for name in (first, second)]
        pairs = {(case.values[first], case.values[second]) for case in cases}
        assert pairs >= set(itertools.product(*values))
    roots = {(case.pes, case.root) for case in cases}
    assert roots == {(pes, root) for pes in range(1, 5) for root in range(pes)}


@pytest.mark.parametrize("name", ["tile_broadcast_wg", "TileBroadcastWG", "tile_broadcast/block"])
def test_other_spellings_select_one_level(name):
    assert {(c.tester.name, c.level) for c in select(Selection([name]))} == {
        ("tile_broadcast", "wg")
    }
