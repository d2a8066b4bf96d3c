"""`--allow-unavailable` skips a library that is missing, but not one that cannot be used."""

import json
from pathlib import Path

import pytest

from shmemtest.backends.registry import backend_class
from shmemtest.errors import Unavailable, Unusable


@pytest.mark.parametrize(("error", "code"), [(Unavailable, 0), (Unusable, 3)])
@pytest.mark.parametrize("words", [("run", "init"), ("matrix", "m.yaml")], ids=" ".join)
def test_only_a_library_that_is_absent_is_skipped(command, write, monkeypatch, words, error, code):
    def probe(_self):
        raise error("the reason")

    monkeypatch.setattr(backend_class("sim"), "probe", probe)
    write("m.yaml", "matrix: {tester: init}")
    got, text = command(*words, "--backend", "sim", "--allow-unavailable", "--json", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert (got, report["complete"]) == (code, code == 0)
    assert "the reason" in text and "the reason" in report["notes"][0]
    assert ("Skipped" in text) == (code == 0)
    assert command("report", "r.json", "--allow-unavailable")[0] == code


def test_a_cache_that_cannot_be_written_is_no_reason_to_skip(cli, write, ompi4):
    cache = {"SHMEMTEST_CACHE": str(write("file", "") / "below")}
    run = cli("run", "put/host/pes=2", *ompi4, "--allow-unavailable", env=cache)
    assert run.code == 3 and cache["SHMEMTEST_CACHE"] in run.err
