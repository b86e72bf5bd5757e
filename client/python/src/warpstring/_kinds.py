"""The containers that callers hold their columns in, and how to answer in each."""

import contextlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from . import _arrow
from ._arrow import ArrowArray
from ._wire import Array


def _holds_strings(array: ArrowArray) -> bool:
    return _arrow.is_text(array.type) or _arrow.is_binary(array.type)


def _holds_objects(array: ArrowArray) -> bool:
    return _holds_strings(array) or pa.types.is_large_list(array.type)


class Kind(ABC):
    """One caller's column. Results reach it as Arrow arrays.

    Their strings have the large types, unless they are changed rows that came in a small one.
    """

    def __init__(self, data: Any) -> None:
        self.data = data

    @abstractmethod
    def content(self) -> Any:
        """The values, as a ChunkedArray or else as a list."""

    @abstractmethod
    def column(self, array: ArrowArray) -> Any:
        """A value for each row."""

    def changed(self, array: ArrowArray) -> Any:
        """New strings for the rows, in their own type as far as possible."""
        return self.column(array)

    @abstractmethod
    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        """An aligned table has a row for each of the input's."""

    @abstractmethod
    def select(self, keep: Array) -> Any:
        """The caller's own rows, where `keep` is true."""


class SequenceKind(Kind):
    def __init__(self, data: Iterable[Any]) -> None:
        super().__init__(data if isinstance(data, list) else list(data))
        self._make = tuple if isinstance(data, tuple) else list

    def content(self) -> Any:
        return self.data

    def column(self, array: ArrowArray) -> Any:
        if _holds_objects(array):
            return self._make(_arrow.to_objects(array).tolist())
        values = _arrow.values_of(array).tolist()
        if (valid := _arrow.validity(array)) is not None:
            for row in np.flatnonzero(~valid).tolist():
                values[row] = None
        return self._make(values)

    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        return {name: self.column(array) for name, array in arrays.items()}

    def select(self, keep: Array) -> Any:
        return self._make(compress(self.data, keep.tolist()))


class NumpyKind(Kind):
    def content(self) -> Any:
        if self.data.ndim != 1:
            raise TypeError(f"a NumPy column must have one dimension, not {self.data.ndim}")
        if self.data.dtype.kind in "iu":
            values = np.ma.getdata(self.data).astype(self.data.dtype.newbyteorder("="), copy=False)
            return pa.chunked_array([_arrow.numbers(values, ~np.ma.getmaskarray(self.data))])
        return self.data.tolist()

    def column(self, array: ArrowArray) -> Any:
        if _holds_objects(array):
            return _arrow.to_objects(array)
        values = np.require(_arrow.values_of(array), requirements="W")
        if (valid := _arrow.validity(array)) is None:
            return values
        hidden = np.broadcast_to(~valid, values.shape[::-1]).T
        return np.ma.masked_array(values, hidden.copy())

    def changed(self, array: ArrowArray) -> Any:
        objects = _arrow.to_objects(array)
        dtype = self.data.dtype
        valid = _arrow.validity(array)
        if dtype.kind in ("UT" if _arrow.is_text(array.type) else "S"):
            filled = objects.copy()
            if valid is not None:
                filled[~valid] = getattr(dtype, "na_object", "")
            # Fixed widths drop trailing NULs, and StringDType has no surrogates.
            if dtype.kind == "T":
                objects = filled.astype(dtype) if _arrow.is_utf8(array) else objects
            elif not _arrow.has_trailing_nul(array):
                objects = filled.astype(dtype.kind)
        if isinstance(self.data, np.ma.MaskedArray):
            return np.ma.masked_array(objects, False if valid is None else ~valid)
        return objects

    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        return {name: self.column(array) for name, array in arrays.items()}

    def select(self, keep: Array) -> Any:
        return self.data[keep]


class ArrowKind(Kind):
    def content(self) -> Any:
        return self.data if self._is_chunked() else pa.chunked_array([self.data])

    def _is_chunked(self) -> bool:
        return isinstance(self.data, pa.ChunkedArray)

    def _chunks(self, array: ArrowArray) -> list[ArrowArray]:
        chunks, first = [], 0
        for chunk in self.content().chunks:
            chunks.append(array.slice(first, len(chunk)))
            first += len(chunk)
        return chunks or [array]

    def _plain(self, array: ArrowArray) -> ArrowArray:
        if not _holds_strings(array) or pa.types.is_fixed_size_binary(array.type):
            return array
        return _arrow.retyped(array, _arrow.value_type(self.data.type))

    def column(self, array: ArrowArray) -> Any:
        array = self._plain(array)
        return pa.chunked_array(self._chunks(array)) if self._is_chunked() else array

    def changed(self, array: ArrowArray) -> Any:
        chunks = [_arrow.retyped(chunk, self.data.type) for chunk in self._chunks(array)]
        if len({chunk.type for chunk in chunks}) > 1:  # Some have outgrown the type.
            chunks = self._chunks(array)
        return pa.chunked_array(chunks) if self._is_chunked() else chunks[0]

    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        return pa.Table.from_arrays(list(map(self._plain, arrays.values())), list(arrays))

    def select(self, keep: Array) -> Any:
        if keep.all():
            return self.data
        mask = _arrow.numbers(keep)
        try:
            return self.data.filter(mask)
        except pa.ArrowNotImplementedError:  # pyarrow cannot filter views.
            chunks = [_arrow.plain(chunk) for chunk in self.content().chunks]
            kept = pa.chunked_array(chunks).filter(mask).cast(self.data.type)
            return kept if self._is_chunked() else kept.combine_chunks()


class PandasKind(Kind):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._pandas = sys.modules["pandas"]
        self._is_series = isinstance(data, self._pandas.Series)
        self._is_index = isinstance(data, self._pandas.Index)
        self._is_arrow = type(data.dtype).__name__ == "ArrowDtype"
        self._has_objects = data.dtype == object or getattr(data.dtype, "storage", "") == "python"

    def content(self) -> Any:
        if not self._has_objects:
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowTypeError):  # Sparse or mixed values.
                return ArrowKind(pa.array(self.data, from_pandas=True)).content()
        return self.data.tolist()

    def _wrap(self, values: Any) -> Any:
        if self._is_series:
            index, name = self.data.index, self.data.name
            return self._pandas.Series(values, index, values.dtype, name, copy=False)
        if self._is_index:
            name = self.data.name
            return self._pandas.Index(values, values.dtype, name=name, tupleize_cols=False)
        return values

    def _values(self, array: ArrowArray) -> Any:
        pandas, dtype = self._pandas, self.data.dtype
        if self._is_arrow:
            like = ArrowKind(pa.chunked_array([], dtype.pyarrow_dtype))
            return pandas.arrays.ArrowExtensionArray(like.column(array))
        if _arrow.is_text(array.type) and isinstance(dtype, pandas.StringDtype):
            if self._has_objects:
                return pandas.array(_arrow.to_objects(array), dtype)
            return dtype.__from_arrow__(array)
        if _holds_objects(array):
            return _arrow.to_objects(array)
        if pa.types.is_fixed_size_list(array.type):
            return array.to_numpy(zero_copy_only=False)
        values = np.require(_arrow.values_of(array), requirements="W")
        if (valid := _arrow.validity(array)) is None:
            return values
        masked = pandas.arrays.BooleanArray if values.dtype == bool else pandas.arrays.IntegerArray
        return masked(values, ~valid)

    def column(self, array: ArrowArray) -> Any:
        return self._wrap(self._values(array))

    def changed(self, array: ArrowArray) -> Any:
        if self._is_arrow:
            changed = ArrowKind(self.content()).changed(array)
            return self._wrap(self._pandas.arrays.ArrowExtensionArray(changed))
        if isinstance(self.data.dtype, self._pandas.CategoricalDtype):
            return self._wrap(array.dictionary_encode().to_pandas().array)
        return self.column(array)

    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        index = None
        if aligned and (self._is_series or self._is_index):
            index = self.data.index if self._is_series else self.data
        values = {name: self._values(array) for name, array in arrays.items()}
        columns = {name: self._pandas.Series(v, dtype=v.dtype) for name, v in values.items()}
        frame = self._pandas.DataFrame(columns)
        return frame if index is None else frame.set_axis(index)

    def select(self, keep: Array) -> Any:
        if not self._is_arrow:
            return self.data[keep]
        # pandas cannot filter views.
        kept = self._pandas.arrays.ArrowExtensionArray(ArrowKind(self.content()).select(keep))
        if self._is_series:
            return self._pandas.Series(kept, self.data.index[keep], name=self.data.name)
        return self._wrap(kept)


class PolarsKind(Kind):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._polars = sys.modules["polars"]

    def content(self) -> Any:
        if self.data.dtype == self._polars.Object:  # As Arrow, those are their addresses.
            return pa.chunked_array([_arrow.from_objects(self.data.to_list())])
        return pa.chunked_array([self.data.to_arrow()])

    def column(self, array: ArrowArray) -> Any:
        return self._polars.Series(self.data.name, array)

    def changed(self, array: ArrowArray) -> Any:
        polars, series = self._polars, self.column(array)
        has_categories = self.data.dtype in (polars.Categorical, polars.Enum)
        if has_categories and _arrow.is_text(array.type):
            return series.cast(polars.Categorical)
        return series

    def table(self, arrays: Mapping[str, ArrowArray], aligned: bool) -> Any:
        return self._polars.DataFrame([self._polars.Series(*item) for item in arrays.items()])

    def select(self, keep: Array) -> Any:
        return self.data.filter(self.column(_arrow.numbers(keep)))


def _is_instance(data: object, module: str, *classes: str) -> bool:
    """Without importing the module: nobody holds its objects unless it has been imported."""
    loaded = sys.modules.get(module)
    return any(isinstance(data, getattr(loaded, name, ())) for name in classes)


def kind_of(data: Any) -> Kind:
    name = type(data).__name__
    if isinstance(data, str | bytes | bytearray):
        raise TypeError(f"expected a column, not one {name}; put it in a list")
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return ArrowKind(data)
    if isinstance(data, np.ndarray):
        return NumpyKind(data)
    if _is_instance(data, "pandas", "Series", "Index"):
        return PandasKind(data)
    if _is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        return PandasKind(data)
    if _is_instance(data, "polars", "Series"):
        return PolarsKind(data)
    if isinstance(data, Mapping) or hasattr(type(data), "columns"):
        raise TypeError(f"expected a column, not a whole {name}; pick one, as in table['text']")
    if hasattr(data, "__arrow_c_array__"):
        return ArrowKind(pa.array(data))
    if hasattr(data, "__arrow_c_stream__"):
        return ArrowKind(pa.chunked_array(data))
    if isinstance(data, Iterable):
        return SequenceKind(data)
    raise TypeError(f"expected a list, or a NumPy, pandas, Polars or Arrow column, not {name}")
