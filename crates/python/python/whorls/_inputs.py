"""Arrays, xarray objects and pandas frames, described as the library reads them.

Nothing here decides what an axis or a column means: the library does, as it does for a file.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import WhorlsError

Attributes: TypeAlias = dict[str, str | list[float]]
# Numbers, or the distinct labels and the label of each row.
Column: TypeAlias = NDArray[np.float64] | tuple[list[str], NDArray[np.int64]]


class Lazy(NamedTuple):
    """``read(start, count)`` gives the bytes of a box."""

    chunk: list[int] | None
    read: Callable[[list[int], list[int]], NDArray[np.uint8]]


@dataclass
class Array:
    """An array with its bytes in C order, a way to read them, or its labels."""

    shape: Sequence[int]
    dtype: str
    values: NDArray[np.uint8] | Lazy | list[str]
    name: str = ""
    dimensions: list[str] = field(default_factory=list)
    attributes: Attributes = field(default_factory=dict)


def is_a(value: object, module: str, *classes: str) -> bool:
    """``isinstance``, without importing a library that the caller has not."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def is_array(value: object) -> bool:
    """Whether it has a shape and can be sliced, as those of dask, h5py, JAX and PyTorch do."""
    return all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__"))


def to_numpy(values: Any) -> NDArray[Any]:
    """An array in memory, from any device, with NaN where it is masked."""
    if type(values) is np.ndarray:
        return values
    if is_a(values, "torch", "Tensor"):
        values = values.detach().cpu()
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    return np.asarray(values)


def to_reals(values: Any, what: str, dtype: type[np.floating] = np.float32) -> NDArray[Any]:
    """Real numbers of this type in C order. Those beyond its range become infinite."""
    array = to_numpy(values)
    if array.dtype != dtype:
        if array.dtype.kind not in "fiu":
            found = array.dtype if is_array(values) else type(values).__name__
            raise TypeError(f"{what} must be an array of real numbers, not {found}")
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _lazy(source: Any, chunk: Sequence[int] | None) -> Array:
    dtype = source.dtype
    if not isinstance(dtype, np.dtype) or dtype.kind in "iu":
        # Slices of integers may come unpacked or masked, and PyTorch has types of its own.
        first = to_numpy(source[(slice(0, 1),) * len(source.shape)]).dtype
        dtype = np.dtype(np.float64) if first.kind in "iu" else first

    def read(start: list[int], count: list[int]) -> NDArray[np.uint8]:
        box = to_numpy(source[tuple(slice(i, i + n) for i, n in zip(start, count, strict=True))])
        if list(box.shape) != count:
            raise WhorlsError(f"a slice of shape {count} of a lazy array has {list(box.shape)}")
        return _bytes(box.astype(dtype, copy=False))

    return Array(tuple(source.shape), dtype.str, Lazy(list(chunk) if chunk else None, read))


def describe_array(source: Any) -> Array:
    """A NumPy array is read where it lies if it is in C order, and any other a slice at a time."""
    if isinstance(source, np.ndarray) and not isinstance(source, np.ma.MaskedArray):
        array = np.asarray(source)
        if array.dtype.kind not in "fiub":
            # The library says what is wrong with the type.
            return Array(array.shape, array.dtype.str, np.empty(0, np.uint8))
        if array.flags.c_contiguous or array.ndim < 2:
            return Array(array.shape, array.dtype.str, _bytes(array))
    chunk = getattr(source, "chunksize", None) or getattr(source, "chunks", None)
    return _lazy(source, chunk if isinstance(chunk, tuple) else None)


def _attributes(attributes: Mapping[Any, Any]) -> Attributes:
    """Those that NetCDF could hold."""
    kept: Attributes = {}
    for name, value in attributes.items():
        if isinstance(value, str):
            kept[str(name)] = value
        elif isinstance(value, int | float | np.number | np.ndarray | list | tuple):
            items = np.ravel(np.array(value, dtype=object))
            if all(isinstance(item, int | float | np.integer | np.floating) for item in items):
                kept[str(name)] = [float(item) for item in items]
    return kept


def _describe_variable(name: str, variable: Any) -> Array:
    import xarray as xr

    if variable.dtype.kind in "MO" and variable.size:
        variable = xr.coders.CFDatetimeCoder().encode(variable)
    elif variable.dtype.kind == "m":
        variable = xr.coders.CFTimedeltaCoder().encode(variable)
    if not isinstance(variable.dtype, np.dtype) or variable.dtype.kind in "OSTU":
        labels = [str(label) for label in variable.values] if variable.ndim == 1 else []
        array = Array(variable.shape, "|O", labels)
    elif variable.ndim < 2 or getattr(variable, "_in_memory", False):
        array = describe_array(variable.values)
    elif variable.chunks:
        array = _lazy(variable, [max(sizes) for sizes in variable.chunks])
    else:
        stored = variable.encoding.get("preferred_chunks", {})
        array = _lazy(variable, [stored.get(axis, 1) for axis in variable.dims])
    array.name, array.dimensions = name, [str(axis) for axis in variable.dims]
    array.attributes = _attributes(variable.attrs)
    if {"scale_factor", "add_offset"} & variable.encoding.keys():
        # xarray has unpacked the values, and left the range of the packed ones.
        for key in ("valid_range", "valid_min", "valid_max"):
            array.attributes.pop(key, None)
    return array


def describe_xarray(source: Any) -> tuple[list[Array], Attributes]:
    """The arrays and the attributes that it would have as a NetCDF file."""
    attributes = _attributes(source.attrs)
    if is_a(source, "xarray", "DataArray"):
        name = "field" if source.name is None or source.name in source.coords else source.name
        fields = [_describe_variable(str(name), source.variable)]
        # It has no other place for those of its file.
        of_file = [key for key in attributes if key == "history" or key.startswith("whorls_")]
        attributes = {key: fields[0].attributes.pop(key) for key in of_file}
    else:
        fields = [_describe_variable(str(key), source.variables[key]) for key in source.data_vars]
    coordinates = [_describe_variable(str(k), v) for k, v in source.coords.variables.items()]
    if auxiliary := [array.name for array in coordinates if array.dimensions != [array.name]]:
        for array in fields:
            array.attributes["coordinates"] = " ".join(auxiliary)
    return fields + coordinates, attributes


def describe_table(frame: Any) -> list[tuple[str, Column]]:
    """The columns of a pandas frame, and the named levels of its index."""
    import pandas as pd

    columns = list(frame.items())
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = "time" if name is None and values.dtype.kind == "M" else name
        if name is not None and name not in frame.columns:
            columns.append((name, values))

    def describe(heading: str, values: Any) -> tuple[str, Column]:
        if values.dtype.kind == "m":
            heading, values = f"{heading} [seconds]", values / pd.Timedelta(seconds=1)
        if values.dtype.kind in "fiu":
            return heading, np.array(values.to_numpy(np.float64, na_value=np.nan))
        codes, distinct = pd.factorize(values)
        if values.dtype.kind == "M":
            utc = distinct if distinct.tz is None else distinct.tz_convert(None)
            labels = np.datetime_as_string(utc.to_numpy()).tolist()
        else:
            labels = [str(label) for label in distinct]
        return heading, (labels, codes.astype(np.int64))

    return [describe(str(name), values) for name, values in columns]
