"""The operations, as plans of which calls to make. Clients and streams make methods of them."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

# A column in a list, or from NumPy, pandas, Polars or Arrow.
Data: TypeAlias = Iterable[Any]
SameData = TypeVar("SameData", bound=Data)
# These have the input's kind, which the type system cannot express for other libraries' classes.
ColumnInKind: TypeAlias = Any
TableInKind: TypeAlias = Any

Method = TypeVar("Method", bound=Callable[..., Any])


def described_as(operation: Callable[..., Any], method: Method) -> Method:
    """Gives a method the operation's name, parameters and help."""
    parameters = inspect.signature(operation).parameters.values()
    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method.__name__ = method.__qualname__ = operation.__name__
    method.__doc__ = operation.__doc__
    method.__dict__["__signature__"] = inspect.Signature([first, *parameters])
    return method
