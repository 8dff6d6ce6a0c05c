"""Reading a pickle of plain values and uint8 arrays, without running any code that it names."""

import io
import pickle
import pickletools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dawnbench.system import UserError


class _NumpyStub:
    """Replaces a NumPy object, and only records the arguments and state that the pickle gives."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_NUMPY_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype")


class _Unpickler(pickle.Unpickler):
    origin = ""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPY_NAMES:
            return type(name, (_NumpyStub,), {})  # a new class, as a pickle can modify it
        if (module, name) == ("_codecs", "encode"):  # bytes, as Python 3 writes protocol 2
            return lambda text, _: text.encode("latin-1")
        raise UserError(
            f"{self.origin} is refused: it is a pickle that would run {module:.80}.{name:.80}. "
            "Nothing was run. Download the data again."
        )


def load(content: bytes, origin: str) -> Any:
    """Raise ValueError if the pickle is damaged. Arrays come back as stubs for `byte_array`."""
    try:
        for code, argument, _ in pickletools.genops(content):  # this also checks every length
            if code.name.endswith("PUT") and int(argument or 0) > len(content):
                raise ValueError("the unpickler would allocate a memo of that size")
        unpickler = _Unpickler(io.BytesIO(content), encoding="bytes")
        unpickler.origin = origin
        return unpickler.load()
    except UserError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(error) from None


def byte_array(pickled: Any) -> NDArray[np.uint8]:
    """Turn a stub from `load` into an array. Raise ValueError unless its type is uint8."""
    try:
        if hasattr(pickled, "state"):
            *_, shape, kind, in_columns, data = pickled.state
        else:
            data, kind, shape, order = pickled.arguments
            in_columns = order == "F"
        if kind.arguments[0] not in ("u1", b"u1"):
            raise TypeError("its elements are not bytes")
        return np.frombuffer(data, np.uint8).reshape(shape, order="F" if in_columns else "C")
    except (AttributeError, TypeError, LookupError, OverflowError) as error:
        raise ValueError(error) from None
