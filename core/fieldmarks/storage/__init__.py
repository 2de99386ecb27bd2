"""Files on disk: the store of results, and the records of what users made."""
