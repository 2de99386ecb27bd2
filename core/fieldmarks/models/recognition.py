"""Which architecture a checkpoint is of."""

from fieldmarks.errors import AmbiguousModelError, FieldmarksError
from fieldmarks.models.architectures import known_as, outline
from fieldmarks.models.checkpoints import StateDict
from fieldmarks.models.matching import fits
from fieldmarks.models.spec import ARCHITECTURES, TWINS
from fieldmarks.models.statements import Statement


def stated_architecture(statement: Statement, state: StateDict) -> str | None:
    """The first that it names and that takes every key of the checkpoint."""
    named = [architecture for name in statement.architectures for architecture in known_as(name)]
    named.sort(key=lambda architecture: architecture.startswith("timm/") != statement.is_timms)
    return next((architecture for architecture in named if fits(outline(architecture)[0], state)), None)


def is_about(statement: Statement, state: StateDict) -> bool:
    """False for a config file that another model left in the folder."""
    return not any(map(known_as, statement.architectures)) or bool(stated_architecture(statement, state))


def fitting_architecture(state: StateDict) -> str | None:
    """The first common one that takes every key of the checkpoint."""
    return next(
        (architecture for architecture in ARCHITECTURES if fits(outline(architecture)[0], state)), None
    )


def recognise(name: str, state: StateDict, stated: list[Statement]) -> str:
    """What the checkpoint `name` says that it is, or else the only common architecture that its keys fit."""
    if found := next(filter(None, (stated_architecture(statement, state) for statement in stated)), None):
        return found
    if (found := fitting_architecture(state)) is None:
        raise FieldmarksError(
            f"The keys of {name} fit none of the common architectures. Name the model: timm/NAME, "
            "torchvision/NAME, or on the command line module:factory for a class of your own."
        )
    if found in TWINS:
        raise AmbiguousModelError(
            f"The keys of {name} fit both {found} and {TWINS[found]}, which compute different things. "
            "Which did you train? Name it as the model (--model).",
            (found, TWINS[found]),
        )
    return found
