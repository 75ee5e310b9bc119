"""What the library has written, as NumPy arrays and xarray objects."""

import json
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _native

# The place of the channels among [member, trajectory, time, channel, y, x].
_CHANNEL = 3


class Kind(IntEnum):
    """The type of a result, which is the highest that any input asks for."""

    NUMPY = 0
    DATA_ARRAY = 1
    DATASET = 2


@dataclass
class Written:
    """Fields ``[member, trajectory, time, channel, y, x]``, with the header of a file."""

    header: dict[str, Any]
    values: NDArray[Any]

    @classmethod
    def take(cls, output: _native.Mount) -> Self:
        text, data = output.take()
        header = json.loads(text)
        return cls(header, data.view(header["dtype"]).reshape(header["counts"]))

    def convert(self, kind: Kind) -> Any:
        """What NumPy would load from the command's ``.npy``, or xarray from its NetCDF file.

        Several variables always make a dataset. No values are copied.
        """
        if kind == Kind.NUMPY:
            return self.values.reshape(self.header["shape"])
        import xarray as xr

        axes, variables = self.header["axes"], self.header["variables"]
        dimensions = [axis["name"] for axis in axes]
        shape = [axis["length"] for axis in axes]
        shares = np.split(self.values, len(variables), axis=_CHANNEL)
        fields = {
            variable["name"]: (dimensions, share.reshape(shape), _attributes(variable))
            for variable, share in zip(variables, shares, strict=True)
        }
        coordinates = {
            axis["name"]: _coordinates(axis) for axis in axes if axis["coordinates"] is not None
        }
        if unfit := self.header["unfit"]:
            flags = np.array(unfit["values"], np.int8).reshape([shape[i] for i in unfit["axes"]])
            along = [dimensions[i] for i in unfit["axes"]]
            coordinates[unfit["variable"]["name"]] = (along, flags, _attributes(unfit["variable"]))
        if kind == Kind.DATASET or len(fields) > 1:
            return xr.Dataset(fields, coordinates, _attributes(self.header))
        [(name, (_, values, attributes))] = fields.items()
        attributes = _attributes(self.header) | attributes
        return xr.DataArray(values, coordinates, dimensions, name, attributes)


def _attributes(owner: dict[str, Any]) -> dict[str, Any]:
    def convert(value: str | list[float | None]) -> Any:
        if isinstance(value, str):
            return value
        # JSON has NaN as null.
        numbers = np.array(value, np.float64)
        return numbers[0] if len(numbers) == 1 else numbers

    return {name: convert(value) for name, value in owner["attributes"].items()}


def _coordinates(axis: dict[str, Any]) -> Any:
    import xarray as xr

    values = [np.nan if value is None else value for value in axis["coordinates"]]
    variable = xr.Variable(axis["name"], np.array(values), _attributes(axis))
    if axis["role"] == "time":
        if "timedelta" in variable.attrs.get("dtype", ""):
            return xr.coders.CFTimedeltaCoder().decode(variable).load()
        try:
            return xr.coders.CFDatetimeCoder().decode(variable).load()
        except ValueError:
            # xarray has no dates for "months since", and the numbers are still good.
            pass
    return variable
