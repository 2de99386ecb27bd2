"""Files on disk that survive a crash, and the records of what users made."""
