"""The supervisor's side of the conversation with the workers of one launch."""

import secrets
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from shmemtest.backends.base import Job, Processes
from shmemtest.backends.incident import Ending, Incident, Position
from shmemtest.errors import BadInput
from shmemtest.plan.contract import Contract
from shmemtest.run.batch import Request
from shmemtest.run.channel import Channel, Record
from shmemtest.run.inspection import Inspection
from shmemtest.run.interrupts import uninterrupted
from shmemtest.run.processes import WorkerProcesses, spans_hosts
from shmemtest.run.worker import BEAT_SECONDS

_START_SECONDS = 60
_GREETING_BYTES = 4096
_ENDINGS = ("ended", "terminated", "lost", "refused", "error")
_NOT_EXECUTABLE = (126, 127)  # from the loader or a wrapper script: the library never ran


@dataclass(eq=False)
class _Worker:
    channel: Channel
    pe: int
    host: str
    heard: float
    progress: int = -1
    positions: list[Position] = field(default_factory=list)
    replies: dict[str, Record] = field(default_factory=dict)
    ending: Record | None = None


class Workers:
    """Every method raises `Incident` if the launch does not survive it."""

    def __init__(self, job: Job, timeout: float, tick: Callable[[], None]) -> None:
        self._job, self._timeout, self._tick = job, timeout, tick
        self._processes = WorkerProcesses(job.scratch)
        self._selector = selectors.DefaultSelector()
        self._workers: list[_Worker] = []
        self._moved = 0.0
        self.hosts = 1
        self.threads = False

    def start(self, processes: Processes, contract: Contract, listen: str | None) -> None:
        job, token = self._job, secrets.token_hex(16)
        host = listen or "127.0.0.1"
        if not listen and spans_hosts(processes.launcher):
            listen, host = "0.0.0.0", socket.gethostname()
        with _listener(listen or host, job.pes) as listener:
            with uninterrupted():
                if processes.launcher:
                    self._processes.launch(processes, (host, listener.getsockname()[1]), token)
                else:
                    self._processes.fork(processes, contract, listener, token, job.pes)
            self._admit(listener, token)
        common = {
            "ranks": job.pes,
            "footprint": job.footprint,
            "threads": job.startup.threads,
            "environment": dict(processes.environment),
            "runner": None if callable(processes.runner) else list(processes.runner),
            "contract": contract.to_record() if processes.launcher else None,
        }
        for worker in self._workers:
            self._send(worker, "job", rank=worker.pe, **common)
        started = self._gather("started", max(_START_SECONDS, self._timeout))
        numbers = [(reply["pe"], reply["pes"]) for reply in started]
        if sorted(numbers) != [(pe, job.pes) for pe in range(job.pes)]:
            told = ", ".join(f"{pe} of {pes}" for pe, pes in numbers[:8])
            raise Incident("error", f"the {job.pes} PEs call themselves {told}; check the launcher")
        for worker, reply in zip(self._workers, started, strict=True):
            worker.pe = reply["pe"]
        self._workers.sort(key=lambda worker: worker.pe)
        self.threads = all(reply["threads"] for reply in started)

    def run(self, requests: Sequence[Request], patience: float) -> list[list[Inspection]]:
        """Each PE's inspections. Waiting for all between the parts needs no library barrier."""
        self._processes.forget_output()
        for worker in self._workers:
            worker.positions = []
        self._ask("load", "loaded", requests=requests)
        self._ask("execute", "executed", patience)
        return [reply["inspections"] for reply in self._ask("check", "checked")]

    def finish(self) -> None:
        """Have the library finalize, and see every process exit with status 0."""
        for worker in self._workers:
            self._send(worker, "quit")
        self._await_endings(max(self._timeout, 10))
        if any((worker.ending or {}).get("code") != 0 for worker in self._workers):
            raise self._incident()
        if status := self.release():
            raise Incident(
                "crash", f"the launcher exited with status {status}", output=self._output
            )

    def release(self) -> int | None:
        """Let workers exit as their runners did. Returns the job's status, if it has one."""
        self._await_endings(max(self._timeout, 10))
        codes = [(worker.ending or {}).get("code") for worker in self._workers]
        if all(worker.ending for worker in self._workers):
            for worker, code in zip(self._workers, codes, strict=True):
                self._send(worker, "exit", code=max(code or 0, 0))
            status = self._processes.launcher_status(max(self._timeout, 10))
            return (
                next((code for code in codes if code and code > 0), 0) if status is None else status
            )
        return None

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            self._drop(key.fileobj)
        self._selector.close()
        self._processes.stop()

    @property
    def _output(self) -> str:
        return self._processes.output()

    def _admit(self, listener: socket.socket, token: str) -> None:
        self._selector.register(listener, selectors.EVENT_READ)
        deadline = time.monotonic() + max(_START_SECONDS, self._timeout)
        try:
            while len(self._workers) < self._job.pes:
                ended = self._processes.any_ended()
                if ended or time.monotonic() > deadline:
                    how = "ended" if ended else "timed out"
                    arrived = f"{len(self._workers)} of {self._job.pes} workers"
                    text = f"the launch {how} with {arrived} started"
                    raise Incident("error", text, output=self._output)
                for key, _ in self._selector.select(BEAT_SECONDS):
                    if key.fileobj is listener:
                        self._selector.register(Channel(listener.accept()[0]), selectors.EVENT_READ)
                    elif key.data is None:
                        self._greet(key.fileobj, token)
                    else:
                        self._hear(key.data)
                self._tick()
        finally:
            self._selector.unregister(listener)
        for key in list(self._selector.get_map().values()):
            if key.data is None:
                self._drop(key.fileobj)
        if sorted(worker.pe for worker in self._workers) != list(range(self._job.pes)):
            for rank, worker in enumerate(self._workers):
                worker.pe = rank
        self.hosts = len({worker.host for worker in self._workers})

    def _greet(self, channel: Any, token: str) -> None:
        """Whoever connects is a stranger until it shows this launch's token."""
        with suppress(EOFError, ValueError, TypeError, KeyError):
            greetings = channel.receive()
            if not greetings and len(channel.unread) < _GREETING_BYTES:
                return
            if greetings and secrets.compare_digest(greetings[0]["token"], token):
                rank, host = greetings[0]["rank"], greetings[0]["host"]
                worker = _Worker(channel, -1 if rank is None else rank, host, time.monotonic())
                self._selector.modify(channel, selectors.EVENT_READ, worker)
                self._workers.append(worker)
                return
        self._drop(channel)

    def _drop(self, channel: Any) -> None:
        self._selector.unregister(channel)
        channel.connection.close()

    def _send(self, worker: _Worker, kind: str, **fields: Any) -> None:
        with suppress(OSError):  # its end is noticed when we next listen
            worker.channel.connection.settimeout(max(self._timeout, 10))
            worker.channel.send(kind, **fields)

    def _ask(
        self, order: str, reply: str, patience: float | None = None, **fields: Any
    ) -> list[Record]:
        for worker in self._workers:
            self._send(worker, order, **fields)
        return self._gather(reply, patience)

    def _gather(self, reply: str, patience: float | None) -> list[Record]:
        """`patience` bounds the time in which no PE takes a step; our own work has no bound."""
        self._moved = time.monotonic()
        for worker in self._workers:
            worker.heard = self._moved
        while not all(reply in worker.replies for worker in self._workers):
            self._listen()
            if any(worker.ending for worker in self._workers):
                self._await_positions()
                raise self._incident()
            now = time.monotonic()
            silence = max(self._timeout, 10)
            if silent := [worker for worker in self._workers if now - worker.heard > silence]:
                culprits = {
                    worker.pe: Ending(None, "fell silent", worker.host) for worker in silent
                }
                raise self._timed_out(f"no word for {silence:g} s", silence, culprits)
            # Only time for which every worker vouches counts: a slow beat is not a stuck PE.
            vouched = min(worker.heard for worker in self._workers)
            if patience and vouched - self._moved > patience:
                raise self._timed_out(f"no progress for {patience:.3g} s", patience, {})
        return [worker.replies.pop(reply) for worker in self._workers]

    def _listen(self) -> None:
        before = time.monotonic()
        for key, _ in self._selector.select(BEAT_SECONDS):
            self._hear(key.data)
        if time.monotonic() - before > 20 * BEAT_SECONDS:  # we were suspended, not they
            self._moved = time.monotonic()
            for worker in self._workers:
                worker.heard = self._moved
        self._tick()

    def _hear(self, worker: _Worker) -> None:
        try:
            records = worker.channel.receive()
        except EOFError:
            self._drop(worker.channel)
            records = [{"kind": "lost"}]
        worker.heard = time.monotonic()
        for record in records:
            kind = record["kind"]
            if "positions" in record and not worker.ending:
                worker.positions = [Position(*position) for position in record["positions"]]
            if kind in _ENDINGS:
                worker.ending = worker.ending or record | {"when": worker.heard}
            elif kind == "beat":
                if record["progress"] != worker.progress:
                    worker.progress, self._moved = record["progress"], worker.heard
            else:
                worker.replies[kind], self._moved = record, worker.heard
                if kind == "executed":
                    worker.positions = []
                elif kind == "id":
                    self._share_id()

    def _share_id(self) -> None:
        if all("id" in worker.replies for worker in self._workers):
            offers = {worker.pe: worker.replies.pop("id")["id"] for worker in self._workers}
            for worker in self._workers:
                self._send(worker, "id", id=offers[0])

    def _await_endings(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not all(worker.ending for worker in self._workers) and time.monotonic() < deadline:
            self._listen()

    def _await_positions(self) -> None:
        """Everyone's next beat, which says where it is now."""
        asked = time.monotonic()
        while time.monotonic() - asked < 5 * BEAT_SECONDS and not all(
            worker.ending or worker.heard > asked for worker in self._workers
        ):
            self._listen()

    def _positions(self) -> dict[int, list[Position]]:
        return {worker.pe: worker.positions for worker in self._workers}

    def _timed_out(self, text: str, waited: float, culprits: dict[int, Ending]) -> Incident:
        return Incident("timeout", text, self._positions(), culprits, self._output, waited)

    def _incident(self) -> Incident:
        ended = [(m, m.ending) for m in self._workers if m.ending and m.ending.get("code") != 0]
        ended = ended or [(m, m.ending) for m in self._workers if m.ending]
        ended.sort(key=lambda pair: (pair[1]["kind"] == "terminated", pair[1]["when"]))
        if not ended or (all(e.get("code") == 0 for _, e in ended) and self._still_running()):
            return self._timed_out("some PEs did not exit", 0, {})
        worker, ending = ended[0]
        kind = ending["kind"] if ending["kind"] in ("refused", "error") else "crash"
        if ending.get("code") in _NOT_EXECUTABLE and worker.progress <= 0:
            kind = "error"
        # Where the launcher ended them all, nobody stands out.
        told = "was lost with its worker" if ending["kind"] == "lost" else "stopped"
        how = Ending(ending.get("code"), told, worker.host * (self.hosts > 1))
        culprits = {} if ending["kind"] == "terminated" else {worker.pe: how}
        text = ending.get("text", "" if culprits else "the launcher ended the job")
        return Incident(kind, text, self._positions(), culprits, output=self._output)

    def _still_running(self) -> bool:
        return not any(worker.positions for worker in self._workers if worker.ending)


def _listener(address: str, backlog: int) -> socket.socket:
    try:
        return socket.create_server((address, 0), backlog=backlog + 16)
    except OSError as error:
        raise BadInput(f"cannot listen on {address}: {error.strerror}") from None
