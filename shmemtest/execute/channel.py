"""Records between a worker and the supervisor: a line of JSON each."""

import json
import socket
import threading
from typing import Any

Record = dict[str, Any]


class Channel:
    """One end of the connection between a worker and the supervisor."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = connection
        self.unread = bytearray()
        self._sending = threading.RLock()

    def fileno(self) -> int:
        return self.connection.fileno()

    def send(self, kind: str, **fields: Any) -> None:
        line = json.dumps({"kind": kind, **fields}, separators=(",", ":")).encode() + b"\n"
        with self._sending:
            self.connection.sendall(line)

    def receive(self) -> list[Record]:
        """Reads once, and returns the complete records. Raises EOFError if the peer is gone."""
        try:
            data = self.connection.recv(1 << 20)
        except OSError:
            data = b""
        if not data:
            raise EOFError
        self.unread += data
        if b"\n" not in data:
            return []
        *lines, self.unread = self.unread.split(b"\n")
        return [json.loads(line) for line in lines]
