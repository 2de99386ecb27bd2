"""Saying in plain words why work failed."""

from fieldmarks.errors import FieldmarksError
from fieldmarks.storage.files import describe_os_error


def describe_failure(error: BaseException) -> str | None:
    """None for a fault of ours, which deserves a traceback in the log."""
    if isinstance(error, FieldmarksError):
        return str(error)
    # PyTorch's CPU allocator raises a plain RuntimeError.
    if isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("out of memory", "allocate memory")
    ):
        return (
            "There is not enough memory for this. Close other programs, or choose a smaller image size or "
            "model, and try again. Finished images are kept."
        )
    return describe_os_error(error) if isinstance(error, OSError) else None
