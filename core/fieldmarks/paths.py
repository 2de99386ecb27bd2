"""Where Fieldmarks keeps things."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
_CHECKOUT = (
    PACKAGE.parents[1] if PACKAGE.parent.name == "core" and (PACKAGE.parents[1] / "app.py").exists() else None
)


def cache_folder() -> Path:
    """The store. Deleting it loses only time."""
    default = (
        _CHECKOUT / "cache"
        if _CHECKOUT
        else platformdirs.user_cache_path("fieldmarks", appauthor=False, opinion=True)
    )
    return _private(Path(os.environ.get("FIELDMARKS_CACHE") or default).expanduser().resolve())


def home_folder() -> Path:
    """What users made: studies, names, notes, outlines and bases."""
    default = platformdirs.user_data_path("fieldmarks", appauthor=False) / "data"
    return _private(Path(os.environ.get("FIELDMARKS_HOME") or default).expanduser().resolve())


def _private(folder: Path) -> Path:
    """Create it for its owner alone, as it will hold copies of their photos."""
    with suppress(OSError):  # whoever writes to it will name the cause
        folder.mkdir(mode=0o700, parents=True)
    return folder


def app_script() -> Path:
    return (_CHECKOUT or PACKAGE / "dashboard") / "app.py"
