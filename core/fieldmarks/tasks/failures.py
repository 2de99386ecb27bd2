"""Saying in plain words why work failed."""

from fieldmarks.errors import FieldmarksError, is_out_of_memory
from fieldmarks.storage.files import describe_os_error


def describe_failure(error: BaseException) -> str | None:
    """None for a fault of ours, which deserves a traceback in the log."""
    if isinstance(error, FieldmarksError):
        return str(error)
    if is_out_of_memory(error):
        return (
            "There is not enough memory for this. Close other programs, or choose a smaller image size or "
            "model, and try again. Finished images are kept."
        )
    return describe_os_error(error) if isinstance(error, OSError) else None
