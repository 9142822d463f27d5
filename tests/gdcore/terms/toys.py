"""Terms and a family that the product lacks. Importing this module adds them; a column's name asks for a term."""

import math

import numpy as np

from gdcore.kernels.compiler import formula
from gdcore.matrix.layout import Span
from gdcore.objective.family import Family
from gdcore.terms import Entries, Number, Term
from gdcore.terms.expressions import Knots, Table

PRIOR = [[30.0, -10], [60, -20], [90, -30], [120, -40], [150, 0]]  # on the diagonal, and beside it


class Curve(Term, frozen=True):
    """Straight lines between five knots. Each row shares out 1 among the two knots beside it."""

    kind: str = "toy_curve"
    x: Number
    knots: list[float]

    @classmethod
    def suits(cls, column):
        return column.name == "curved"

    @classmethod
    def learn(cls, column, rows):
        knots = np.nanquantile(rows.of(column), [0.1, 0.3, 0.5, 0.7, 0.9]).tolist()
        return cls(name=column.name, x=Number.learn(column, rows), knots=knots)

    @property
    def variables(self):
        return [self.x]

    @property
    def span(self):
        return Span(self.name, 6, "levels", baselines=[0])

    @property
    def entry_count(self):
        return 2

    @property
    def weight_names(self):
        return [None, *(f"{self.name}@{knot}" for knot in range(1, 5)), None]

    def encode_values(self, values):
        place = np.interp(values[0], self.knots, range(5))
        left = np.minimum(place.astype(int), 3)
        return Entries(np.c_[left, left + 1], np.c_[left + 1 - place, place - left])

    def expression(self, weights):
        return Table((Knots(self.x.cell, np.array(self.knots)),), weights[:5])


class ShrunkCurve(Curve, frozen=True):
    """A prior of its own takes the place of the baseline."""

    kind: str = "shrunk_curve"

    @classmethod
    def suits(cls, column):
        return column.name == "shrunk"

    @property
    def span(self):
        return Span(self.name, 5, "sparse", units=[1], prior=np.array(PRIOR))

    @property
    def weight_names(self):
        return [f"{self.name}@{knot}" for knot in range(5)]


class Square(Term, frozen=True):
    kind: str = "square"
    x: Number

    @classmethod
    def suits(cls, column):
        return column.name == "squared"

    @classmethod
    def learn(cls, column, rows):
        return cls(name=column.name, x=Number.learn(column, rows))

    @property
    def variables(self):
        return [self.x]

    @property
    def span(self):
        return Span(self.name)

    @property
    def weight_names(self):
        return [f"{self.name}^2"]

    def encode_values(self, values):
        return values[0] ** 2

    def expression(self, weights):
        return Table((), weights[0]) * self.x.cell * self.x.cell


class LogCosh(Family):
    name = "logcosh"

    @staticmethod
    @formula
    def loss(z, y, _constant, _smoothing):
        r = z - y
        slope = math.tanh(r)
        return abs(r) + math.log1p(math.exp(-2 * abs(r))) - math.log(2), slope, slope / r if r else 1.0, r * r
