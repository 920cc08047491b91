"""Opens listening sockets, and tells whose process is at the other end of a connection on this computer."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from flightsw import InputError

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int, key: str) -> socket.socket:
    """`key` is the setting that gave the port."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Nothing can listen on {host}, port {port}: {error.strerror}. For any free port: --set {key}=0"
        ) from error


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def is_own_user(connection: socket.socket) -> bool:
    """Whether the far end of a connection to `LOOPBACK` belongs to the user who runs us."""
    return _in_kernel_table(connection) if sys.platform == "linux" else _in_own_processes(connection)


def _in_kernel_table(connection: socket.socket) -> bool:
    """Unlike a search of processes, this also finds the user's SSH tunnel."""
    ends = (connection.getpeername(), connection.getsockname())
    # Java connects from an IPv6 socket, with the IPv4 address mapped into it.
    for table, prefix in ((Path("/proc/net/tcp"), b""), (Path("/proc/net/tcp6"), bytes(10) + b"\xff\xff")):
        wanted = [f"{_as_words(prefix + socket.inet_aton(host))}:{port:04X}" for host, port in ends]
        for row in map(str.split, table.read_text().splitlines() if table.exists() else ()):
            # A socket that has been closed has no inode, and may be listed as root's.
            if row[1:3] == wanted and row[9] != "0":
                return int(row[7]) == os.getuid()
    return False


def _as_words(address: bytes) -> str:
    return "".join(f"{word:08X}" for word in memoryview(address).cast("I"))


def _in_own_processes(connection: socket.socket) -> bool:
    wanted = (connection.getpeername(), connection.getsockname())
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            for each in process.net_connections("tcp") if process.uids().real == os.getuid() else ():
                ends = (end for end in (each.laddr, each.raddr) if end)
                if tuple((host.removeprefix("::ffff:"), port) for host, port in ends) == wanted:
                    return True
    return False
