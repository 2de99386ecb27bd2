"""How work runs: the store of results, the queue on disk, and its workers."""
