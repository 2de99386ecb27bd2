"""The store as pages read it."""

from functools import lru_cache
from typing import Any

from fieldmarks.analyses.audit.running import Audit
from fieldmarks.analyses.predictions import Predictions
from fieldmarks.tasks.store import UNUSABLE, Result, Store, decode, entry_name

# They grow with the whole study, and nearly every click reads them.
_LARGE = (Audit, Predictions)
_decoded_once: Any = lru_cache(4)(decode)


class PageStore(Store):
    """It reads every entry afresh, but decodes the same large one only once for all sessions."""

    def get(self, kind: type[Result], key: str) -> Result | None:
        if kind not in _LARGE:
            return super().get(kind, key)
        try:
            return _decoded_once(kind, self.read(entry_name(kind, key)))
        except UNUSABLE:
            return None
