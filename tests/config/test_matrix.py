"""Matrix files: how they expand into cells, how mistakes are reported, and how they run."""

import json
import re

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import REPOSITORY

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import backend_class
from shmemtest.config.matrix import describe, read_matrix
from shmemtest.config.schema import matrix_schema
from shmemtest.report.reading import read_report

CONFIGS = REPOSITORY / "configs"
READY = sorted(path for path in CONFIGS.glob("*.yaml") if ".expect" not in path.name)
PLAIN = "defaults: {suite: quick}\nmatrix:\n  tester: [put]\n  level: [wg]\n  size: [4096]\n"


def cells(path, **overrides):
    batches = read_matrix(str(path), overrides, Settings())
    return [describe(cell) for batch in batches for cell in batch.cells]


def test_exclude_comes_first_and_include_extends_or_appends(write):
    text = """
    matrix:
      tester: [put, get]
      pes: [2, 3]
      exclude:
        - {tester: get, pes: 3}
        - {tester: put, pes: 2}
      include:
        - {dtype: int}
        - {tester: get, dtype: float}
        - {tester: get, pes: 3}
    """
    assert cells(write("m.yaml", text)) == [
        "tester=put pes=3 dtype=int",
        "tester=get pes=2 dtype=float",
        "tester=get pes=3",
    ]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("[", "").replace("]", ""),
        PLAIN.replace("4096", "4k"),
        PLAIN.replace("4096", "4 KiB"),
        PLAIN.replace("wg", "Block"),
        PLAIN.upper(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        "defaults: {<<: &q {suite: quick}}\nmatrix: {<<: *q, tester: put, level: wg, size: 4K}",
    ],
)
def test_other_spellings_mean_the_same(write, text):
    assert cells(write("m.yaml", text)) == ["suite=quick tester=put level=wg size=4KiB"]


def test_a_case_id_in_brackets_stays_whole(write):
    path = write("m.yaml", "matrix: {tester: [put/host/pes=2,count=4, init]}")
    assert cells(path) == ["tester=put/host/pes=2,count=4", "tester=init"]


def test_a_shape_that_looks_like_a_hexadecimal_number_stays_a_shape(write):
    path = write("m.yaml", "matrix: {tester: tile_broadcast, tile: [0x4]}")
    assert cells(path) == ["tester=tile_broadcast tile=0x4"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("levle: wg", "m.yaml:3: unknown key 'levle'; did you mean 'level'?"),
        ("dtype: [int,\n    flaot]", "m.yaml:4: unknown dtype 'flaot'; did you mean 'float'?"),
        ("backend: shmm", "m.yaml:3: unknown backend 'shmm'; did you mean 'shm'?"),
        ("option: {fualt: x}", "m.yaml:3: unknown option of backend shm 'fualt'; did you mean"),
        ("Tester: get", "m.yaml:3: duplicate key 'tester'; the first is on line 2"),
        ("repeat: 0", "m.yaml:3: repeat: 0 "),
        ("timeout: nan", "m.yaml:3: timeout: 'nan'"),
        ("max_latency_us: inf", "m.yaml:3: max_latency_us: 'inf'"),
        ("size: 4Q", "m.yaml:3: '4Q' is not a size"),
        ("pes: []", "m.yaml:3: pes takes a value, but has nothing"),
        ("pes: [2", "m.yaml:4: not valid YAML"),
        ("pes:\xa02\n  level: host", "line 3 has a no-break space"),
        ("tile: 8x8", "m.yaml:3: no tester here has the axis 'tile'"),
        ("exclude: [{tester: get}]", "m.yaml:3: this exclude entry matches no cell"),
        ("exclude: [{tester: put}]", "the matrix has no cells"),
        ("include: [{seed: [1, 2]}]", "m.yaml:3: seed takes one value here"),
        ("expect: nowhere.yaml", "m.yaml:3: cannot read nowhere.yaml"),
        ("include: [{tester: init, level: wave}]", "init has no wave level"),
        ("include: [{tester: init, max_latency_us: 1}]", "m.yaml:3: nothing is timed"),
        ("pes: 2\nschema: 2", "m.yaml:4: schema 2 is newer than this shmemtest reads"),
    ],
)
def test_a_wrong_matrix_is_named_and_runs_nothing(command, write, tmp_path, line, message):
    write("m.yaml", f"matrix:\n  tester: put\n  {line}\n")
    code, text = command("matrix", "m.yaml", "--json", "out.json")
    assert code == 2 and message in text
    assert not (tmp_path / "out.json").exists()


LAUGHS = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
NUMBERS = list(range(1, 101))


@pytest.mark.parametrize(
    "text",
    [
        f"a0: &a0 [x]\n{LAUGHS}",
        "matrix: &m {include: [*m]}",
        "matrix: " + "[" * 400 + "]" * 400,
        f"matrix: {{seed: {NUMBERS}, count: {NUMBERS}, pes: {NUMBERS}}}",
        "#" * (1 << 20),
    ],
    ids=["aliases", "cycle", "nesting", "product", "length"],
)
def test_a_bomb_is_refused(command, write, text):
    code, message = command("matrix", write("m.yaml", text))
    assert code == 2 and "limit" in message


def test_an_empty_corner_is_skipped_in_plain_sight(command, write):
    path = write("m.yaml", "matrix: {tester: [init, put], level: [host, wave], suite: quick}")
    code, text = command("matrix", path, "--dry-run")
    assert code == 0 and "skipped: init has no wave level" in text and "cell 4:" in text


def test_cells_share_launches_unless_a_setting_parts_them(write):
    text = "matrix: {tester: [put, get], suite: [quick, full], seed: [1, 2]}"
    batches = read_matrix(str(write("m.yaml", text)), {}, Settings())
    assert [(batch.name, len(batch.cells)) for batch in batches] == [("shm", 4), ("shm seed=2", 4)]


def test_shards_of_several_backends_merge_into_the_whole_run(cli, command, write, results):
    text = "matrix: {backend: [shm, sim], tester: [put, init], level: host, pes: 2, suite: quick}"
    write("m.yaml", text)
    whole = cli("matrix", "m.yaml", report=True)
    assert whole.code == 0
    assert list(whole.report["setups"]) == ["shm", "sim"]
    for shard in (1, 2, 3):
        assert cli("matrix", "m.yaml", "--shard", f"{shard}/3", "--json", f"{shard}.json").code == 0
    assert command("report", "3.json", "1.json", "2.json", "--json", "all.json")[0] == 0

    def cases(found):
        return sorted((each["setup"], each["id"], each["status"]) for each in found)

    assert cases(results("all.json")) == cases(whole.results)
    assert sum(len(results(f"{shard}.json")) for shard in (1, 2, 3)) == len(whole.results)
    code, text = command("report", "1.json", "3.json")
    assert code == 3 and "2/3" in text


def test_a_missing_backend_stops_neither_the_others_nor_the_report(cli, write):
    backends = "[{backend: openshmem, option: root=/none}, sim]"
    write("m.yaml", f"matrix: {{tester: init, pes: 2, backend: {backends}}}")
    outcome = cli("matrix", "m.yaml", report=True)
    assert (outcome.code, outcome.report["complete"]) == (3, False)
    assert {each["backend"] for each in outcome.having("pass")} == {"sim"}
    assert any("openshmem" in note for note in outcome.report["notes"])
    assert cli("matrix", "m.yaml", "--allow-unavailable").code == 0


def test_a_backend_that_supports_nothing_is_not_tested(cli, write):
    write("m.yaml", "matrix: {tester: 'put/host/pes=2,timing=latency', backend: [shm, sim]}")
    outcome = cli("matrix", "m.yaml", report=True)
    assert (outcome.code, outcome.report["complete"]) == (3, False)
    statuses = {each["backend"]: each["status"] for each in outcome.results}
    assert statuses == {"shm": "pass", "sim": "unsupported"}
    assert any("sim" in note for note in outcome.report["notes"])
    assert cli("matrix", "m.yaml", "--allow-unavailable").code == 0


def test_floors_and_ceilings(cli, write):
    text = """
    defaults: {level: host, bench: true, size: 4K, iterations: 5}
    matrix:
      tester: [put, get]
      include:
        - {tester: put, min_bandwidth_gb_per_s: 1e6, max_latency_us: 1e9}
        - {tester: get, min_bandwidth_gb_per_s: 1e-9, max_latency_us: 1e-6}
    """
    outcome = cli("matrix", write("m.yaml", text), report=True)
    failed = {(each["tester"], each["timing"]): each for each in outcome.having("fail")}
    assert outcome.code == 1 and set(failed) == {("put", "bandwidth"), ("get", "latency")}
    assert {each["failure"]["kind"] for each in failed.values()} == {"limit"}
    assert "1e+06 GB/s" in failed["put", "bandwidth"]["message"]


@pytest.mark.parametrize("path", READY, ids=lambda path: path.stem)
def test_ready_matrices_open_by_name_and_fit_the_schema(path):
    assert cells(path.stem)
    jsonschema.validate(YAML(typ="safe").load(path), matrix_schema())


def test_the_shipped_schema_is_current_and_strict():
    shipped = json.loads((CONFIGS / "matrix.schema.json").read_text())
    assert shipped == matrix_schema(), "shmemtest matrix --schema > configs/matrix.schema.json"
    for wrong in ({"levle": "wg"}, {"suite": ["quik"]}, {"include": [{"repeat": 0}]}):
        assert not jsonschema.Draft7Validator(shipped).is_valid({"matrix": wrong})


def test_the_manuals_examples_open(write):
    manual = (CONFIGS.parent / "docs" / "matrices.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        assert cells(write("m.yaml", example))
        jsonschema.validate(YAML(typ="safe").load(example), matrix_schema())


def test_a_sweep_of_seeds_repeats_nothing_that_its_setups_share(command, write, monkeypatch):
    probes, probe = [], backend_class("sim").probe
    monkeypatch.setattr(backend_class("sim"), "probe", lambda it: probes.append(1) or probe(it))
    sweep = f"{{tester: put/host/pes=2, backend: sim, seed: {list(range(1, 41))}}}"
    faulty = "{tester: put/host/pes=2, backend: sim, option: fault=one_wrong_byte}"
    path = write("m.yaml", f"matrix: [{sweep}, {faulty}]")
    code, text = command("matrix", path, "--json", "r.json")
    assert code == 1 and len(probes) == 2
    assert "FAIL put" in text and "24 more setups ended like" in text and "40 pass" in text
    assert path.with_name("r.json").read_text().count("routines_not_called") <= 17
    setups = read_report(path.with_name("r.json")).setups
    assert setups["sim seed=40"].coverage == setups["sim"].coverage != {}
