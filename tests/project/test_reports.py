"""The table of root causes agrees with the programs, their pages and the counts by library."""

import re
from statistics import median

import pytest
from support import REPOSITORY

from shmemtest.suite.factory import parse_case

REPORTS = REPOSITORY / "reports"


def table(page, heading):
    """The rows of the first table under a heading, each by its columns' names."""
    text = (REPORTS / page).read_text().split(f"# {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0].splitlines()
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows]


def causes():
    return table("README.md", "Root causes in real libraries")


def programs():
    named = (cause for cause in causes() if cause["Program"] != "None yet")
    return [(cause, REPORTS / re.search(r"\((.*)\)", cause["Program"])[1]) for cause in named]


def test_each_program_belongs_to_one_cause():
    assert sorted(path for _, path in programs()) == sorted(
        path for path in REPORTS.glob("*/*") if path.name != "README.md"
    )


def test_each_program_comes_from_its_listed_case_and_tester():
    rows = table("defects/README.md", "What each shows")
    rows += table("nvshmem/README.md", "Cases") + table("rocshmem/README.md", "Cases")
    rows += table("python/README.md", "Cases")
    cases = {row["No."]: row["Case"].strip("`") for row in rows}
    for cause, path in programs():
        case = cases[cause["No."]]
        assert ",gen=1," in case or parse_case(case).id == case  # that generator is gone
        assert (f" {case}\n" if path.suffix == ".py" else f" {case} */") in path.read_text()
        assert f"`{re.split('[/@]', case)[0]}`" in cause["Found by"]


@pytest.mark.parametrize(
    ("pattern", "most"), [("defects/*.c*", 50), ("nvshmem/*.cu", 80), ("rocshmem/*.hip", 130)]
)
def test_the_programs_are_short(pattern, most):
    assert median(path.read_text().count("\n") for path in REPORTS.glob(pattern)) <= most


def test_the_counts_by_library_cover_the_causes():
    counted = set()
    for library in table("README.md", "By library"):
        count, spans = library["Causes"].split(": ")
        ends = (span.split("-") for span in spans.split(", "))
        numbers = {n for end in ends for n in range(int(end[0]), int(end[-1]) + 1)}
        assert len(numbers) == int(count)
        counted |= numbers
    assert [int(cause["No."]) for cause in causes()] == sorted(counted)
