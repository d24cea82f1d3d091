# SPDX-License-Identifier: BSD-3-Clause
"""Telling from outside that a server is ready for its client."""

from pathlib import Path

ROCE_PORT = 4791
TCP_LISTENING, UDP_UNCONNECTED = "0A", "07"


def has_socket(pid, protocol, port):
    """In the network namespace of that process."""
    state = TCP_LISTENING if protocol == "tcp" else UDP_UNCONNECTED
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob(protocol + "*")
            for line in table.read_text().splitlines()]
    return any(row[1].endswith(f":{port:04X}") and row[3] == state for row in rows)


def statistics(path):
    """The fields of a stat file in /proc, from the state on."""
    return path.read_text().rpartition(")")[2].split()


def is_listening(pid, tcp_port=None):
    """A librdmacm server shows no socket. It is ready once it has a device and nothing to do."""
    try:
        if tcp_port is not None:
            return has_socket(pid, "tcp", tcp_port)
        return has_socket(pid, "udp", ROCE_PORT) and all(
            statistics(task)[0] == "S" for task in Path(f"/proc/{pid}/task").glob("*/stat"))
    except OSError:
        return False
