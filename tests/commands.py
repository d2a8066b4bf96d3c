"""Fixtures for commands that read and write files."""

import json
import signal

import pytest

from shmemtest.cli.main import main
from shmemtest.execute.interrupts import SIGNALS


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The real command in this process, for what starts no PE. Gives its code and its text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    handlers = {number: signal.getsignal(number) for number in SIGNALS}

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = run.streams = capsys.readouterr()
        assert "Traceback" not in err, err
        return ended.value.code, " ".join((out + err).split())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def results(tmp_path):
    return lambda name: json.loads((tmp_path / name).read_text())["results"]


@pytest.fixture
def made_up(write):
    """Writes a report. Each case is its id and its status, its launches' times, or its fields."""

    def result(case_id, outcome):
        tester, level, _ = case_id.split("/")
        record = {"id": case_id, "tester": tester, "backend": "shm", "level": level, "pes": 2}
        record |= {"status": "pass", "message": "", "routines": []}
        if not isinstance(outcome, list):
            return record | (outcome if isinstance(outcome, dict) else {"status": outcome})
        middle = sorted(outcome)[len(outcome) // 2]
        rates = ("bandwidth_gb_per_s", "bus_bandwidth_gb_per_s", "messages_per_s")
        record |= {"timing": "latency", "bytes": 1000, "iterations": 1, "window": 1}
        record |= {"latency_us": middle, "samples_us": outcome, "launches_us": outcome}
        return record | dict.fromkeys(rates, 1 / middle)

    def made_up(name, cases, top=None, **environment):
        record = {"schema": 1, "complete": True, "results": [result(*c) for c in cases.items()]}
        record["environment"] = {"backend": "shm", "shmemtest": "1.0.0", **environment}
        return write(name, json.dumps(record | (top or {})))

    return made_up


@pytest.fixture
def judged(command, write, results):
    """The exit code, the statuses and the text that these entries give a report."""

    def judged(report, *entries):
        write("e.yaml", "expect:\n" + "".join(f"  - {{reason: known, {e}}}\n" for e in entries))
        code, text = command("report", report, "--expect", "e.yaml", "--json", "out.json")
        return code, [result["status"] for result in results("out.json")], text

    return judged
