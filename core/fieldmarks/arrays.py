"""The array type of stored results."""

from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo


def _set_aside(array: np.ndarray, info: SerializationInfo) -> str:
    arrays: Any = info.context
    name = str(len(arrays))
    arrays[name] = np.asarray(array, order="C")
    return name


def _fetch(name: str, info: ValidationInfo) -> np.ndarray:
    arrays: Any = info.context
    return arrays[name]


# In a result's JSON it is a name; the array itself travels beside it, in the context dictionary.
Array = Annotated[np.ndarray, PlainValidator(_fetch), PlainSerializer(_set_aside)]
