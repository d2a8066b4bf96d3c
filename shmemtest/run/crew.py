"""The supervisor's side of the conversation with the workers of one launch."""

import secrets
import selectors
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from shmemtest.backends.base import Job, Processes
from shmemtest.errors import BadInput
from shmemtest.plan.contract import Contract
from shmemtest.run.batch import Incident, Position, Request
from shmemtest.run.channel import Channel, Record
from shmemtest.run.interrupts import uninterrupted
from shmemtest.run.processes import Workers, spans_hosts
from shmemtest.run.verdict import Verdict
from shmemtest.run.worker import BEAT_SECONDS

_START_SECONDS = 60
_GREETING_BYTES = 4096
_ENDINGS = ("ended", "terminated", "lost", "refused", "error")
_NOT_EXECUTABLE = (126, 127)  # from the loader or a wrapper script: the library never ran


@dataclass(eq=False)
class _Member:
    channel: Channel
    pe: int
    host: str
    heard: float
    progress: int = -1
    positions: list[Position] = field(default_factory=list)
    replies: dict[str, Record] = field(default_factory=dict)
    ending: Record | None = None


class Crew:
    """Every method raises `Incident` if the launch does not survive it."""

    def __init__(self, job: Job, timeout: float, tick: Callable[[], None]) -> None:
        self._job, self._timeout, self._tick = job, timeout, tick
        self._workers = Workers(job.scratch)
        self._selector = selectors.DefaultSelector()
        self._members: list[_Member] = []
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
                    self._workers.launch(processes, (host, listener.getsockname()[1]), token)
                else:
                    self._workers.fork(processes, contract, listener, token, job.pes)
            self._admit(listener, token)
        common = {
            "ranks": job.pes,
            "footprint": job.footprint,
            "threads": job.startup.threads,
            "environment": dict(processes.environment),
            "runner": None if callable(processes.runner) else list(processes.runner),
            "contract": contract.to_record() if processes.launcher else None,
        }
        for member in self._members:
            self._send(member, "job", rank=member.pe, **common)
        started = self._gather("started", max(_START_SECONDS, self._timeout))
        numbers = [(reply["pe"], reply["pes"]) for reply in started]
        if sorted(numbers) != [(pe, job.pes) for pe in range(job.pes)]:
            told = ", ".join(f"{pe} of {pes}" for pe, pes in numbers[:8])
            raise Incident("error", f"the {job.pes} PEs call themselves {told}; check the launcher")
        for member, reply in zip(self._members, started, strict=True):
            member.pe = reply["pe"]
        self._members.sort(key=lambda member: member.pe)
        self.threads = all(reply["threads"] for reply in started)

    def run(self, requests: Sequence[Request], patience: float) -> list[list[Verdict]]:
        """Each PE's verdicts. Waiting for all between the parts needs no library barrier."""
        self._workers.forget_output()
        for member in self._members:
            member.positions = []
        self._ask("load", "loaded", requests=requests)
        self._ask("execute", "executed", patience)
        return [reply["verdicts"] for reply in self._ask("check", "checked")]

    def finish(self) -> None:
        """Have the library finalize, and see every process exit with status 0."""
        for member in self._members:
            self._send(member, "quit")
        self._await_endings(max(self._timeout, 10))
        if any((member.ending or {}).get("code") != 0 for member in self._members):
            raise self._incident()
        if status := self.release():
            raise Incident(
                "crash", f"the launcher exited with status {status}", output=self._output
            )

    def release(self) -> int | None:
        """Let workers exit as their runners did. Returns the job's status, if it has one."""
        self._await_endings(max(self._timeout, 10))
        codes = [(member.ending or {}).get("code") for member in self._members]
        if all(member.ending for member in self._members):
            for member, code in zip(self._members, codes, strict=True):
                self._send(member, "exit", code=max(code or 0, 0))
            status = self._workers.launcher_status(max(self._timeout, 10))
            return (
                next((code for code in codes if code and code > 0), 0) if status is None else status
            )
        return None

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            self._drop(key.fileobj)
        self._selector.close()
        self._workers.stop()

    @property
    def _output(self) -> str:
        return self._workers.output()

    def _admit(self, listener: socket.socket, token: str) -> None:
        self._selector.register(listener, selectors.EVENT_READ)
        deadline = time.monotonic() + max(_START_SECONDS, self._timeout)
        try:
            while len(self._members) < self._job.pes:
                ended = self._workers.any_ended()
                if ended or time.monotonic() > deadline:
                    how = "ended" if ended else "timed out"
                    arrived = f"{len(self._members)} of {self._job.pes} workers"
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
        if sorted(member.pe for member in self._members) != list(range(self._job.pes)):
            for rank, member in enumerate(self._members):
                member.pe = rank
        self.hosts = len({member.host for member in self._members})

    def _greet(self, channel: Any, token: str) -> None:
        """Whoever connects is a stranger until it shows this launch's token."""
        with suppress(EOFError, ValueError, TypeError, KeyError):
            greetings = channel.receive()
            if not greetings and len(channel.unread) < _GREETING_BYTES:
                return
            if greetings and secrets.compare_digest(greetings[0]["token"], token):
                rank, host = greetings[0]["rank"], greetings[0]["host"]
                member = _Member(channel, -1 if rank is None else rank, host, time.monotonic())
                self._selector.modify(channel, selectors.EVENT_READ, member)
                self._members.append(member)
                return
        self._drop(channel)

    def _drop(self, channel: Any) -> None:
        self._selector.unregister(channel)
        channel.connection.close()

    def _send(self, member: _Member, kind: str, **fields: Any) -> None:
        with suppress(OSError):  # its end is noticed when we next listen
            member.channel.connection.settimeout(max(self._timeout, 10))
            member.channel.send(kind, **fields)

    def _ask(
        self, order: str, reply: str, patience: float | None = None, **fields: Any
    ) -> list[Record]:
        for member in self._members:
            self._send(member, order, **fields)
        return self._gather(reply, patience)

    def _gather(self, reply: str, patience: float | None) -> list[Record]:
        """`patience` bounds the time in which no PE takes a step; our own work has no bound."""
        self._moved = time.monotonic()
        for member in self._members:
            member.heard = self._moved
        while not all(reply in member.replies for member in self._members):
            self._listen()
            if any(member.ending for member in self._members):
                self._await_positions()
                raise self._incident()
            now = time.monotonic()
            silence = max(self._timeout, 10)
            if silent := [member for member in self._members if now - member.heard > silence]:
                culprits = {member.pe: f"fell silent on {member.host}" for member in silent}
                raise self._timed_out(f"no word for {silence:g} s", silence, culprits)
            # Only time for which every worker vouches counts: a slow beat is not a stuck PE.
            vouched = min(member.heard for member in self._members)
            if patience and vouched - self._moved > patience:
                raise self._timed_out(f"no progress for {patience:.3g} s", patience, {})
        return [member.replies.pop(reply) for member in self._members]

    def _listen(self) -> None:
        before = time.monotonic()
        for key, _ in self._selector.select(BEAT_SECONDS):
            self._hear(key.data)
        if time.monotonic() - before > 20 * BEAT_SECONDS:  # we were suspended, not they
            self._moved = time.monotonic()
            for member in self._members:
                member.heard = self._moved
        self._tick()

    def _hear(self, member: _Member) -> None:
        try:
            records = member.channel.receive()
        except EOFError:
            self._drop(member.channel)
            records = [{"kind": "lost"}]
        member.heard = time.monotonic()
        for record in records:
            kind = record["kind"]
            if "positions" in record and not member.ending:
                member.positions = [Position(*position) for position in record["positions"]]
            if kind in _ENDINGS:
                member.ending = member.ending or record | {"when": member.heard}
            elif kind == "beat":
                if record["progress"] != member.progress:
                    member.progress, self._moved = record["progress"], member.heard
            else:
                member.replies[kind], self._moved = record, member.heard
                if kind == "executed":
                    member.positions = []
                elif kind == "id":
                    self._share_id()

    def _share_id(self) -> None:
        if all("id" in member.replies for member in self._members):
            offers = {member.pe: member.replies.pop("id")["id"] for member in self._members}
            for member in self._members:
                self._send(member, "id", id=offers[0])

    def _await_endings(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not all(member.ending for member in self._members) and time.monotonic() < deadline:
            self._listen()

    def _await_positions(self) -> None:
        """Everyone's next beat, which says where it is now."""
        asked = time.monotonic()
        while time.monotonic() - asked < 5 * BEAT_SECONDS and not all(
            member.ending or member.heard > asked for member in self._members
        ):
            self._listen()

    def _positions(self) -> dict[int, list[Position]]:
        return {member.pe: member.positions for member in self._members}

    def _timed_out(self, text: str, waited: float, culprits: dict[int, str]) -> Incident:
        return Incident("timeout", text, self._positions(), culprits, self._output, waited)

    def _incident(self) -> Incident:
        ended = [(m, m.ending) for m in self._members if m.ending and m.ending.get("code") != 0]
        ended = ended or [(m, m.ending) for m in self._members if m.ending]
        ended.sort(key=lambda pair: (pair[1]["kind"] == "terminated", pair[1]["when"]))
        if not ended or (all(e.get("code") == 0 for _, e in ended) and self._still_running()):
            return self._timed_out("some PEs did not exit", 0, {})
        member, ending = ended[0]
        kind = ending["kind"] if ending["kind"] in ("refused", "error") else "crash"
        if ending.get("code") in _NOT_EXECUTABLE and member.progress <= 0:
            kind = "error"
        # Where the launcher ended them all, nobody stands out.
        how = _how(ending) + f" on {member.host}" * (self.hosts > 1)
        culprits = {} if ending["kind"] == "terminated" else {member.pe: how}
        text = ending.get("text", "" if culprits else "the launcher ended the job")
        return Incident(kind, text, self._positions(), culprits, output=self._output)

    def _still_running(self) -> bool:
        return not any(member.positions for member in self._members if member.ending)


def _how(ending: Record) -> str:
    code = ending.get("code")
    if ending["kind"] == "lost":
        return "was lost with its worker"
    if code is None:
        return "stopped"
    if code >= 0:
        return f"exited with status {code}"
    known = {number.value: number.name for number in signal.Signals}
    return f"was killed by {known.get(-code, f'signal {-code}')}"


def _listener(address: str, backlog: int) -> socket.socket:
    try:
        return socket.create_server((address, 0), backlog=backlog + 16)
    except OSError as error:
        raise BadInput(f"cannot listen on {address}: {error.strerror}") from None
