"""Runs and trains TensorFlow models without TensorFlow: `runnel.load(path)(x=array)` gives a dict of arrays."""

from runnel import _binding, _native  # noqa: F401
from runnel._errors import (
    DataLossError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnimplementedError,
)
from runnel._model import Function, Model, TensorSpec, Variables, load

__version__: str = _native.version
__all__ = [
    "DataLossError",
    "Error",
    "FailedPreconditionError",
    "Function",
    "InvalidArgumentError",
    "Model",
    "NotFoundError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "TensorSpec",
    "UnimplementedError",
    "Variables",
    "load",
]
