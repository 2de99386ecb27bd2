"""The dashboard's long work: a queue on disk, and the processes that empty it."""
