"""Addresses for servers that only this machine can reach."""

import secrets
import socket

HOST = "127.0.0.1"


def free_port() -> int:
    """A port below the kernel's usual ephemeral range, so that no other socket is given it during a restart."""
    while True:
        port = 10000 + secrets.randbelow(20000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
            return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
