"""Where Fieldmarks keeps things."""

import os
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
    return Path(os.environ.get("FIELDMARKS_CACHE") or default).expanduser().resolve()


def home_folder() -> Path:
    """What users made: studies, names, notes, outlines and bases."""
    default = platformdirs.user_data_path("fieldmarks", appauthor=False) / "data"
    return Path(os.environ.get("FIELDMARKS_HOME") or default).expanduser().resolve()


def app_script() -> Path:
    return (_CHECKOUT or PACKAGE / "dashboard") / "app.py"
