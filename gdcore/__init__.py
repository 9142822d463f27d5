"""Linear models by gradient descent: a table in, weights out."""

from gdcore.errors import Diverged, Notice, TrainingError
from gdcore.fit import Fit, fit
from gdcore.options import Options

__all__ = ["Diverged", "Fit", "Notice", "Options", "TrainingError", "fit"]
