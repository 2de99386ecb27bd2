"""Errors whose message is written for the user."""


class FieldmarksError(Exception):
    """A mistake that the user can put right. The message names the cause and needs no traceback."""


class UnsupportedModelError(FieldmarksError):
    """The model uses an operation that has no relevance rule."""


class AmbiguousModelError(FieldmarksError):
    """A checkpoint fits several architectures, and only its owner knows which."""

    def __init__(self, message: str, architectures: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.architectures = architectures


class EditConflictError(FieldmarksError):
    """Someone else saved the same name or note first."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch's allocators and NVIDIA's libraries raise a plain RuntimeError."""
    signs = ("out of memory", "allocate memory", "ALLOC_FAILED", "ALLOCATION_FAILED")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
