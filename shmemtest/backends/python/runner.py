"""The process that calls a library from Python, and its conversation with its worker."""

import gc
import socket
from abc import ABC, abstractmethod

import numpy as np

from shmemtest.backends import mailbox as protocol
from shmemtest.backends.mailbox import Mailbox
from shmemtest.backends.python.interpreter import Interpreter, Lane, Refused


class Runner(ABC):
    """One PE's process. It speaks the mailbox's protocol, as the runner in C does."""

    def __init__(self, mailbox: Mailbox, worker: socket.socket) -> None:
        self.mailbox, self.control, self.worker = mailbox, mailbox.control, worker

    @abstractmethod
    def start(self) -> Interpreter:
        """Start the library, and set `control.pe` and `control.pes`."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def drive(self, lanes: dict[int, Lane]) -> None:
        """Run a phase's lanes until all have ended."""

    @abstractmethod
    def idle(self, after: bytes) -> None:
        """Do what the library needs until the worker speaks. `after` was its last command."""

    @abstractmethod
    def explain(self, error: Exception) -> tuple[bytes, str]:
        """Return the answer that an exception calls for, and its text. Or end the process."""

    def transfer(self, *, inwards: bool) -> None:
        """Copy the mailbox's spaces to the library's memory, or back, unless they are the same."""
        return

    def serve(self) -> bool:
        """Return whether the library was stopped, and not merely left by the worker."""
        gc.freeze()  # a collection would copy every page that a forked process inherited
        np.seterr(all="ignore")
        command = protocol.STARTED
        try:
            while answer := self._answer(command):
                self.worker.sendall(answer)
                self.idle(command if answer == protocol.DONE else b"")
                if not (command := self.worker.recv(1)):
                    return False
        except ConnectionError:
            return False
        return True

    def _answer(self, command: bytes) -> bytes:
        """Carry out a command. There is no answer to the last."""
        try:
            if command == protocol.STARTED:
                self._interpreter = self.start()
                return protocol.STARTED
            if command == protocol.QUIT:
                self.stop()
                return b""
            if command == protocol.EXECUTE:
                for lanes in self._interpreter.run(range(len(self._interpreter.program.phases))):
                    self.drive(lanes)
            else:
                if command == protocol.LOAD:
                    self._interpreter.decode()
                self.transfer(inwards=command == protocol.LOAD)
        except Refused:
            return protocol.REFUSED
        except Exception as error:
            answer, text = self.explain(error)
            self.control.text = text.encode(errors="replace")[:1000]
            return answer
        return protocol.DONE
