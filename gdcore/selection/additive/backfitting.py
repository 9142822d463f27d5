"""A rough fit of an additive model, one term at a time. It gives each term's penalty, and the solver its start."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.blocks import as_matrix, with_targets
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.matrix.moments import measure
from gdcore.matrix.scaling import in_own_units, standardized, with_all_levels
from gdcore.matrix.threads import check_interrupts
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, passing_on, row_curvatures, row_weighted
from gdcore.objective.penalty import Penalty
from gdcore.selection.additive.evidence import Banded, Lines, Part, Proposal, Residuals
from gdcore.terms.encoder import Encoder
from gdcore.terms.term import Columns, Entries, Term

MOST_LINES = 256  # of the weights without a penalty of their own, those that pull hardest stand for all


class Sample(NamedTuple):
    """The rows that the choices are made on."""

    columns: Columns
    targets: Floats
    row_weights: Floats | None
    classes: int
    counts: Floats | None  # of the observations in each row, where weights count them
    clusters: Indices | None


def residuals_at(sample: Sample, loss: Loss, scores: Floats, penalty: float = 0.0) -> Residuals:
    outputs, sums = scores.shape[1], np.zeros(3)
    block, scaling, weights = passing_on(scores, sample.targets, sample.row_weights)
    lines = row_curvatures(block, scaling, weights, loss, with_slopes=True, sums=sums)
    lines[:outputs] *= 1 - lines[:outputs] if outputs > 1 else 1
    lines[:outputs] += 1e-9 * lines[:outputs].mean() + 1e-200
    curvatures, slopes = np.split(row_weighted(block, lines), 2)
    rows, mass = len(scores) if sample.counts is None else float(sample.counts.sum()), float(curvatures.sum())
    is_binomial = bool(sample.classes) and loss.family.newton  # the variance of its slope is then known
    squares = row_weighted(block, curvatures) if is_binomial else slopes**2
    dispersion = float((squares if sample.counts is None else squares / sample.counts).sum()) / mass
    dispersion += 1e-200 + (0 if is_binomial else 2 * penalty / rows)  # what the fit has taken of the noise
    return Residuals(slopes, curvatures, dispersion, mass / (rows * outputs), float(sums[1]))


class Backfit:
    """`plain` are the terms without a penalty of their own. A constant that `loss` lacks is fitted on the way."""

    def __init__(self, sample: Sample, loss: Loss, plain: list[Term]) -> None:
        self.sample, self._encoder = sample, Encoder(plain)
        block = with_targets(self._encoder.encode(sample.columns.values(), len(sample.targets)), *sample[1:3])
        layout = self._encoder.layout
        moments = measure(design := Design(layout, block, sample.classes))
        self._scaling = with_all_levels(layout, standardized(layout, moments, fit_bias=True))
        self._fits_constant = loss.family.fits_constant and not loss.constant
        self.loss = (
            loss._replace(constant=loss.family.first_constant(moments.target_variance)) if self._fits_constant else loss
        )
        objective = Objective(design, moments, self._scaling, self.loss, Penalty(layout, self._scaling))
        self.lines, self._slots = self._lines(objective)
        self.scores = objective.scores(objective.constant_model())
        self.parts: dict[str, Part] = {}  # by the name of the term
        self._adapt_loss()
        self._null_loss = self.residuals.loss
        self.lines.design_effect = self._design_effect(self.lines.matrix[:, 1:])
        for _ in range(1 if loss.family.quadratic else 4):
            self.sweep(chooses=True)

    def _lines(self, objective: Objective) -> tuple[Lines, Indices]:
        layout, (centre, scale) = objective.design.layout, objective.scaling
        slots = np.flatnonzero(objective.live & (np.arange(layout.width) != layout.bias))
        self._has_all_lines = len(slots) <= MOST_LINES
        if not self._has_all_lines:
            pulls = abs(objective.at(objective.constant_model()).gradient[:, slots]).max(axis=0)
            slots = np.sort(slots[np.argsort(-pulls / np.sqrt(objective.mean_squares[slots] + 1e-300))[:MOST_LINES]])
        matrix = (as_matrix(objective.design.whole, slots, layout.width) - centre[slots]) * scale[slots]
        lines = Lines(np.column_stack([np.ones(len(matrix)), matrix]), objective.design.outputs)
        lines.fitted.weights[0] = objective.constant_bias()
        return lines, np.append(layout.bias, slots)

    @property
    def unexplained(self) -> float:
        """The share of the loss that is left."""
        return self.residuals.loss / (self._null_loss or 1)

    @property
    def knows_ridge(self) -> bool:
        """Whether the lines' own serves the plain terms. Where classes are nearly separated, it is too strong."""
        is_separated = self.sample.classes and self.unexplained < 1 / 4
        return self._has_all_lines and (self.lines.is_well_determined or not is_separated)

    def _adapt_loss(self) -> None:
        """A kink is rounded off widely, so that the curvature is that which many rows would meet."""
        loss, (targets, row_weights), scores = self.loss, self.sample[1:3], self.scores[:, 0]
        if self._fits_constant:
            loss = loss._replace(constant=loss.family.fitted_constant(targets, scores, row_weights))
        if loss.family.kinked:
            loss = loss._replace(
                smoothing=0.5 if self.sample.classes else 0.5 * float(abs(targets - scores).mean()) + 1e-100
            )
        self.loss, self.residuals = loss, self._residuals_at(self.scores)

    def _residuals_at(self, scores: Floats) -> Residuals:
        penalty = self.lines.penalty + sum(part.penalty for part in self.parts.values())
        return residuals_at(self.sample, self.loss, scores, penalty)

    @cached_property
    def _by_cluster(self) -> Any:
        assert self.sample.clusters is not None
        return Entries(self.sample.clusters[:, None]).matrix(int(self.sample.clusters.max()) + 1).T.tocsr()

    def _design_effect(self, matrix: Any) -> float:
        if self.sample.clusters is None or not matrix.shape[1]:
            return 1.0
        pulls = matrix * self.residuals.slopes[0][:, None]
        return max(1.0, float(((self._by_cluster @ pulls) ** 2).sum() / ((pulls**2).sum() + 1e-300)))

    def try_term(self, term: Term) -> tuple[Part, Proposal]:
        """It leaves no trace until it is added. A term without a prior is tried under a ridge."""
        check_interrupts()
        span, matrix = term.span, term.sparse_matrix(self.sample.columns)
        part = Banded(matrix, self.scores.shape[1], np.ones((span.size, 1)) if span.prior is None else span.prior)
        part.design_effect = self._design_effect(matrix)
        return part, part.propose(self.residuals, chooses=True)

    def add(self, term: Term, part: Part, proposal: Proposal) -> None:
        self.parts[term.title] = part
        self._move(part, proposal)

    def sweep(self, chooses: bool) -> None:
        for part in (self.lines, *self.parts.values()):
            check_interrupts()
            self._move(part, part.propose(self.residuals, chooses))
        if self._fits_constant or self.loss.family.kinked:
            self._adapt_loss()

    def _move(self, part: Part, proposal: Proposal) -> None:
        """A full Newton step can overshoot, so it is halved until it gains."""
        before, step = part.fitted, proposal.weights - part.fitted.weights
        ceiling, change = self.residuals.loss + proposal.strength * before.roughness / 2, part.matrix @ step
        for share in 0.5 ** np.arange(12):
            weights = before.weights + share * step
            part.fitted = (
                proposal if share == 1 else proposal._replace(weights=weights, roughness=part.roughness(weights))
            )
            residuals = self._residuals_at(scores := self.scores + share * change)
            if residuals.loss + part.penalty <= ceiling * (1 + 1e-9):
                self.scores, self.residuals = scores, residuals
                return
        part.fitted = proposal._replace(weights=before.weights, roughness=before.roughness)

    def weights(self, encoder: Encoder) -> Floats:
        """In the columns' units, for an encoder of all the terms."""
        plain = np.zeros((self.scores.shape[1], self._encoder.layout.width))
        plain[:, self._slots] = self.lines.fitted.weights.T
        plain, layout = in_own_units(plain, self._scaling, self._encoder.layout.bias), encoder.layout
        table, own = np.zeros((len(plain), layout.width)), self._encoder
        table[:, layout.bias] = plain[:, own.layout.bias]
        by_title = {term.title: plain[:, slots] for term, slots in zip(own.terms, own.layout.slots, strict=True)}
        for span, slots in zip(layout.spans, layout.slots, strict=True):
            table[:, slots] = (
                by_title.get(span.name, 0) if span.prior is None else self.parts[span.name].fitted.weights.T
            )
        return layout.from_baselines(table)
