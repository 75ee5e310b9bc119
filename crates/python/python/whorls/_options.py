"""The types of the options. Their defaults, checks and help are the command's."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

FilePath: TypeAlias = str | PathLike[str]
# An array of any library, an xarray object, a pandas frame, a path, or a list of those.
Data: TypeAlias = Any
Grid: TypeAlias = int | tuple[int, int] | str
Names: TypeAlias = str | Sequence[str]


class Shown(TypedDict, total=False):
    progress: bool | None


class Input(TypedDict, total=False):
    var: Names | None
    axes: Names | None


class Compute(TypedDict, total=False):
    device: Literal["cpu", "cuda"] | None
    precision: Literal["f32", "tf32", "bf16"] | None


class Sensing(TypedDict, total=False):
    noise: float | Sequence[float] | None
    gaps: Data


class Simulate(Shown, total=False):
    case: str | None
    trajectories: int | None
    frames: int | None
    seed: int | None
    grid: Grid | None
    viscosity: float | None
    device: Literal["cpu", "cuda"] | None


class Observe(Shown, Input, Sensing, total=False):
    grid: Grid | None
    scale: int | None
    seed: int | None
    operator: Literal["truncate", "block", "point", "qg"] | None
    nonlinearity: Literal["arctan", "square"] | None


class Train(Shown, Input, Compute, Sensing, total=False):
    obs_grid: Grid | None
    like: Data
    observed: bool | None
    grid: Grid | None
    time_step: float | str | None
    periodic: Literal["none", "x", "y", "both"] | None
    minutes: float | None
    steps: int | None
    seed: int | None
    from_: Any
    checkpoint_seconds: float | None
    preset: Literal["default", "paper", "one-shot", "edsr"] | None
    small: bool | None
    widths: int | Sequence[int] | None
    blocks: int | None
    fno_width: int | None
    fno_modes: int | None
    per_level: bool | None
    batch: int | None
    learning_rate: float | None
    forecaster_share: float | None
    prior: Literal["both", "unconditional", "conditional"] | None
    scale: int | None
    symmetries: Names | None
    first_frame: int | None


class Filter(Input, Compute, total=False):
    method: str | None
    members: int | None
    seed: int | None
    noise: float | Sequence[float] | None
    nonlinearity: Literal["arctan", "square"] | None
    resume: FilePath | None
    on_misfit: Literal["linear", "fail", "continue"] | None
    steps: int | None
    eta: float | None
    depth: int | None
    signal: Literal["posterior", "forecast", "observation"] | None


class Assimilate(Shown, Filter, total=False):
    flow: Literal["kraichnan", "burgers", "stochastic", "sqg"] | None
    grid: Grid | None
    lag: int | Literal["all"] | None
    forecast: int | None
    start: Data
    every: int | None
    save_state: FilePath | None
    radius: float | None
    relaxation: float | None
    inflation: float | None
    model_error: float | None
    window: int | None
    iterations: int | None
    background_error: float | None


class Sample(Shown, Input, Compute, total=False):
    case: str | None
    members: int | None
    seed: int | None
    obs_error: float | None
    scale: int | None
    guidance: Literal["conditional", "matrix", "cfg", "dps", "sdedit", "gaussian"] | None
    iterations: int | None
    rank: int | None
    dps_c: float | None
    dps_floor: float | None
    cfg_weight: float | None
    sdedit_start: float | None
    sampler: Literal["sde", "pc", "flow"] | None
    steps: int | None
    mixing: float | None


class Compared(Shown, Input, total=False):
    truth_var: Names | None
    truth_axes: Names | None
    spread: Data
    mask: Data
    mask_var: str | None
    first_frame: int | None


class Evaluate(Compared, Compute, total=False):
    withheld: Data
    operator: Literal["truncate", "block", "point", "qg"] | None
    noise: float | Sequence[float] | None
    forecast: int | None
    data_range: float | None
    metric: Names | None
    weights: FilePath | None
    reference: Data
    observations: Data
    scale: int | None


class Plot(Compared, total=False):
    truth: Data
    observations: Data
    show: Literal["fields", "animation", "errors", "spectra"] | None
    channel: str | int | None
    trajectory: int | None
    frame: int | None
    range: tuple[float, float] | None
    frame_rate: float | None


class Info(Input, total=False):
    model: Any
