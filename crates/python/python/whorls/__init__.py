"""Rebuild fine-scale flow from coarse, noisy or gappy observations.

>>> import whorls
>>> truth = whorls.simulate("kraichnan", frames=20, seed=1)
>>> observed = whorls.observe(truth, grid=32)
>>> estimate = whorls.load("kraichnan").assimilate(observed)
>>> whorls.evaluate(estimate, truth)["rmse_mean"] < 0.15
True

Each job runs the subcommand of its name, and takes its options as keywords: ``--obs-grid`` is
``obs_grid``, and ``--from`` is ``from_``. Wherever the command takes a file, the job also takes
a NumPy array, an xarray object, a pandas frame or a lazy array.
"""

from ._errors import OptionError, WhorlsError, WhorlsWarning
from ._figures import Picture, info, plot
from ._filters import EnsembleFilter, Estimate, Filter
from ._jobs import assimilate, evaluate, observe, sample, simulate, train
from ._model import Model, load
from ._native import VERSION as __version__
from ._parts import Operator
from ._scores import Scores

__all__ = [
    "EnsembleFilter",
    "Estimate",
    "Filter",
    "Model",
    "Operator",
    "OptionError",
    "Picture",
    "Scores",
    "WhorlsError",
    "WhorlsWarning",
    "__version__",
    "assimilate",
    "evaluate",
    "info",
    "load",
    "observe",
    "plot",
    "sample",
    "simulate",
    "train",
]
