"""Whose process is at the other end of a connection within this machine."""

import ipaddress
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

Address = tuple[str, int]

_ESTABLISHED = "01"


def is_own_account(client: Address, server: Address) -> bool:
    """Whether the account that runs the dashboard made the connection, by itself or through its SSH login."""
    if sys.platform == "linux":
        return _linux_owner(client, server) == os.getuid()
    return _among_own_processes(client, server)


def _linux_owner(client: Address, server: Address) -> int | None:
    """The kernel's table has it even for an SSH daemon, which lets nobody inspect it."""
    for table in ("tcp", "tcp6"):
        with suppress(OSError), Path("/proc/net", table).open() as lines:
            for line in (line for line in lines if f":{client[1]:04X} " in line):
                _, local, remote, state, _, _, _, owner, _, inode, *_ = line.split()
                # A socket that was closed is listed as root's.
                is_open = state == _ESTABLISHED and inode != "0"
                if is_open and (_from_table(local), _from_table(remote)) == (_plain(client), _plain(server)):
                    return int(owner)
    return None


def _among_own_processes(client: Address, server: Address) -> bool:
    account, ends = psutil.Process().username(), (_plain(client), _plain(server))
    for process in psutil.process_iter(["username"]):
        with suppress(psutil.Error):
            connections = process.net_connections("tcp") if process.info["username"] == account else ()
            if any(one.raddr and (_plain(one.laddr), _plain(one.raddr)) == ends for one in connections):
                return True
    return False


def _from_table(text: str) -> Address:
    host, port = text.split(":")
    words = (int(host[start : start + 8], 16).to_bytes(4, sys.byteorder) for start in range(0, len(host), 8))
    return _plain((str(ipaddress.ip_address(b"".join(words))), int(port, 16)))


def _plain(address: Address) -> Address:
    host = ipaddress.ip_address(address[0])
    return str(getattr(host, "ipv4_mapped", None) or host), address[1]
