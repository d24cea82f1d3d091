# SPDX-License-Identifier: BSD-3-Clause
"""One end of kernel TCP transfers: tcp_end.py CONGESTION_CONTROL

It takes the commands of path/end.c that apply. The end that connects sends, a MiB to a call, so
that the time goes to the kernel and not to Python.
"""

import json
import selectors
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

PORT = 7471
TCP_CONGESTION = 13  # mypy's stubs lack it.


def kernel_counters() -> dict[str, int]:
    """Of this network namespace."""
    names, values = (line.split()[1:] for line in Path("/proc/net/snmp").read_text().splitlines()
                     if line.startswith("Tcp:"))
    counters = dict(zip(names, map(int, values)))
    return {name: counters[name] for name in ("OutSegs", "RetransSegs", "EstabResets")}


class End:
    def __init__(self, congestion_control: str) -> None:
        self.congestion_control = congestion_control.encode()
        self.buffer = bytearray(1 << 20)
        self.senders: list[socket.socket] = []
        self.arrived: dict[str, int] = {}
        self.selector = selectors.DefaultSelector()
        self.listener = socket.create_server(("", PORT), backlog=1024)
        self.selector.register(self.listener, selectors.EVENT_READ, self.accept)
        self.selector.register(sys.stdin, selectors.EVENT_READ, self.obey)

    def accept(self) -> None:
        connection, (peer, _) = self.listener.accept()
        self.arrived.setdefault(peer, 0)

        def receive() -> None:
            length = connection.recv_into(self.buffer)
            self.arrived[peer] += length
            if length == 0:
                self.selector.unregister(connection)

        self.selector.register(connection, selectors.EVENT_READ, receive)

    def connect(self, address: str) -> None:
        connection = socket.socket()
        connection.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, self.congestion_control)
        connection.connect((address, PORT))
        connection.setblocking(False)
        self.senders.append(connection)

    def start(self, connection: socket.socket) -> None:
        def send() -> None:
            with suppress(BlockingIOError):
                connection.send(self.buffer)

        self.selector.register(connection, selectors.EVENT_WRITE, send)

    def obey(self) -> None:
        word, _, argument = input().partition(" ")
        answer: dict[str, object] = {}
        if word == "connect":
            self.connect(argument)
        elif word == "start":
            for connection in self.senders:
                self.start(connection)
        elif word == "report":
            counters = kernel_counters()
            answer = {"ns": time.monotonic_ns(), "arrived": list(self.arrived.items()),
                      "failed": counters["EstabResets"], "counters": counters}
        else:
            sys.exit(f"no command '{word}'")
        print(json.dumps(answer), flush=True)

    def serve(self) -> None:
        print("{}", flush=True)
        while True:
            for key, _ in self.selector.select():
                key.data()


if __name__ == "__main__":
    with suppress(EOFError):
        End(sys.argv[1]).serve()
