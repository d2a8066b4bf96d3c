"""The commands that the manual shows, run page by page in the order shown."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from support import REPOSITORY

from shmemtest.cli.main import cli as commands
from shmemtest.plan.rules import RULES

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CONTRIBUTING.md",
    *sorted(REPOSITORY.glob("docs/**/*.md")),
    *sorted(REPOSITORY.glob("reports/**/*.md")),
]
RUN_REPORTS = [page for page in PAGES if page.read_text().startswith("# shmemtest: ")]
COMMAND = re.compile(r"^(?: {4,}|\$ |)(?:.*&& \.venv/bin/)?shmemtest ([a-z]+\b.*)$", re.MULTILINE)
# These need other hosts, a shell, a device, a vendor's files or the example package.
ELSEWHERE = re.compile(
    r"--launcher|\$|\.\./|nvshmem|rocshmem|aclshmem|pto|relay|tiny|mine\.py|shmem4py|torch"
)
SLICE = ["--suite", "quick", "--level", "host", "--pes", "2"]
# Open MPI 4 passes the first of these cases, and lacks the routine that the second calls.
OPEN_MPI_SLICE = ["put/host/pes=2", "atomic/host/pes=2,dtype=int32,op=add"]
# These commands show a failure, so they must exit 1. Every other must exit 0.
FAILING = re.compile(
    r"fault=|--rerun-failed"
    r"|^run --backend openshmem(?!.* --expect)"
    r"|^run atomic .*--backend openshmem(?!.* --expect)"
    r"|^repro .*op=fetch_x?or.* --backend openshmem"
)


def shown(page):
    text = page.read_text().replace("\\\n", " ")
    blocks = re.findall(r"^```.*?^```|^(?: {4}.*?\n)+", text, re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in COMMAND.findall(block)]


def shortened(words):
    """Narrows a command that would take minutes to a slice of its cases."""
    whole_suite = words[0] == "run" and words[1].startswith("--") and words[1] != "--rerun-failed"
    if whole_suite and "openshmem" in words:
        words = [*words, *OPEN_MPI_SLICE]
    elif whole_suite:
        words = [*words, "--shard", "1/50", *SLICE]
    elif words[0] == "matrix" and "--shard" not in words:
        words = [*words, "--shard", "1/50"]
    elif words[:2] == ["run", "put"] and "openshmem" in words:
        words = [*words, "--set", "remote=heap"]  # Open MPI 4 has a race on static variables
    if words[0] == "fuzz":
        words += shlex.split("--duration 0.1s --pes 2 --seed 1 --set most=9 --set most_rounds=2")
    if "--repeat" in words:
        words[words.index("--repeat") + 1] = "2"
    if words[0] == "bench" and "--size" not in words:
        words = [*words, "--size", "8", "--level", "host", "-n", "2"]
    return words


def with_inputs(words, page, folder, cli):
    """Provides the reports and the matrix that a command reads."""
    for number, word in enumerate(words):
        path = folder / re.sub(r"[*?]", "1", word)
        if word.endswith(".json") and words[number - 1] != "--json":
            if not (folder / "sample").exists():
                cli("run", "put/host/pes=2", "--json", "sample")
            if not path.exists():
                shutil.copy(folder / "sample", path)
            word = path.name
        elif word.endswith(".yaml") and words[number - 1] == "matrix":
            path.write_text(re.search(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)[1])
        elif word.endswith(".py"):
            shutil.copy(REPOSITORY / "examples" / path.name, path)
        yield word


@pytest.mark.parametrize("page", list(filter(shown, PAGES)), ids=lambda page: page.name)
def test_the_options_exist(page):
    for line in shown(page):
        name, *arguments = shlex.split(line, comments=True)
        assert commands.commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("library", ["openmpi4", "openmpi5"])
@pytest.mark.slow
def test_a_published_report_shows_how_to_reproduce(library, cli, tmp_path, ompi4, ompi5):
    (tmp_path / "openmpi5").symlink_to(ompi5[-1].removeprefix("root="))
    line = shown(REPOSITORY / f"reports/{library}.md")[0]
    run = cli(*shlex.split(line))
    assert run.code == 1, f"{line}\n{run.out}{run.err}"
    assert (tmp_path / "repro/run.sh").exists()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if shown(page) and page not in RUN_REPORTS],
    ids=lambda page: page.name,
)
@pytest.mark.slow
def test_commands(page, cli, tmp_path, request):
    for line in shown(page):
        if ELSEWHERE.search(line):
            continue
        words = shlex.split(line, comments=True)
        if "openshmem" in line:
            request.getfixturevalue("ompi4")
        words = shortened(list(with_inputs(words, page, tmp_path, cli)))
        if "--baseline" in words:  # the same command makes a baseline that has the same cases
            assert cli(*("--json" if word == "--baseline" else word for word in words)).code == 0
        run = cli(*words)
        assert run.code == (1 if FAILING.search(line) else 0), f"{line}\n{run.out}{run.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_catalogue_is_current():
    script = REPOSITORY / "docs/catalogue.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert printed.stdout == script.with_suffix(".md").read_text()


def test_each_built_in_rule_cites_its_source():
    table = tomllib.loads((REPOSITORY / "shmemtest/plan/rules.toml").read_text())
    assert [name for name in table if not RULES[name].source] == []
