"""What the operator of a shared server allows. It lives in the environment, so that workers inherit it."""

import ipaddress
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.paths import PACKAGE, home_folder

# Set by the dashboard for itself and its workers. The operator's own commands may read anything.
SERVING = "FIELDMARKS_SERVING"
OWN_FOLDERS = ("demo", "datasets", "uploads", "studies", "repairs")


class OutOfBoundsError(FieldmarksError):
    """A shared server was asked for a file outside its folders."""


@dataclass(frozen=True)
class Sharing:
    password: str
    users: tuple[str, ...]  # e-mail addresses that may log in through OIDC
    open_to_all: bool
    read_only: bool
    folders: tuple[str, ...]
    factories: tuple[str, ...]  # the `module:factory` models that the browser may choose

    @classmethod
    def current(cls) -> "Sharing":
        return cls(
            password=os.environ.get("FIELDMARKS_PASSWORD", ""),
            users=tuple(user.lower() for user in _listed("FIELDMARKS_ALLOWED_USERS", ",")),
            open_to_all=_switch("FIELDMARKS_OPEN_TO_ALL"),
            read_only=_switch("FIELDMARKS_READ_ONLY"),
            folders=_listed("FIELDMARKS_FOLDERS", os.pathsep),
            factories=_listed("FIELDMARKS_MODELS", ","),
        )

    @property
    def is_shared(self) -> bool:
        return bool(self.password or self.users or self.open_to_all)


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_in_bounds(path: Path) -> bool:
    """Whether this process may read the path, wherever its links lead."""
    if SERVING not in os.environ:
        return True
    sharing = Sharing.current()
    if not (sharing.is_shared or sharing.folders):
        return True
    real = Path(os.path.realpath(path))
    return any(map(real.is_relative_to, _roots(sharing.folders, os.environ.get("FIELDMARKS_HOME"))))


def require_in_bounds(path: Path) -> None:
    """Call it before looking at the path, so that the answer doesn't tell whether it exists."""
    if not is_in_bounds(path):
        folders = Sharing.current().folders
        allowed = f"It reads only under {', '.join(folders)}." if folders else "It takes only uploads."
        raise OutOfBoundsError(f"This server may not read {path}. {allowed}")


@lru_cache(4)
def _roots(folders: tuple[str, ...], _home: str | None) -> list[Path]:
    own = [PACKAGE / "demo", *(home_folder() / name for name in OWN_FOLDERS)]
    return [Path(folder).expanduser().resolve() for folder in folders] + [folder.resolve() for folder in own]


def _listed(name: str, separator: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in os.environ.get(name, "").split(separator) if item.strip())


def _switch(name: str) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise FieldmarksError(f"{name} must be 1 or 0, not {value!r}.")
    return value in ("1", "true", "yes", "on")
