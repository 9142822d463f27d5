"""The terms of `formula=auto`, and the penalties of any formula's smooth terms.

A formula is fitted in one way whoever wrote it: first its other terms, then its pairs in their order. `auto` only
decides which those are, so the formula that it chose gives the same model again.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdcore.errors import TrainingError
from gdcore.formulas.expansion import Formula
from gdcore.formulas.syntax import Node, call, column
from gdcore.matrix.design import are_counts, spread_rows
from gdcore.matrix.layout import Indices
from gdcore.option_checks import with_defaults
from gdcore.options import Options
from gdcore.selection.additive.backfitting import Backfit, Sample
from gdcore.selection.additive.candidates import is_column, variables_of
from gdcore.selection.additive.evidence import Part
from gdcore.selection.additive.pairs import PAIRS_A_ROUND, Pairs
from gdcore.selection.additive.screening import Screen
from gdcore.storage import Array, storable
from gdcore.terms import Category
from gdcore.terms.building import Builder
from gdcore.terms.copies import copies_among
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights
from gdcore.terms.term import AnyTerm, Term

SAMPLE_ROWS = 50_000
SAMPLE_SCORES = 500_000  # fewer rows, for many classes
MOST_VARIABLES = 100  # that can get curves and pairs
TERM_EVIDENCE, PAIR_EVIDENCE, TEXT_EVIDENCE = 2.0, 3.0, 6.0
LASTING_EVIDENCE = 1.0
FEW_LEVELS = 12
TIME_SHARE = 0.4  # of a time limit, after which no pair is added


@storable
@dataclass(frozen=True)
class Choice:
    terms: list[AnyTerm]
    formula: str | None
    start: Array | None = None  # in the columns' units
    l2: float | None = None  # for the other terms; None leaves it to held-out rows
    constant: float | None = None  # of the loss, where it was fitted


def choose(source: Source, rows: Indices | None, options: Options) -> Choice:
    """`rows` are those of the source that may be learnt from."""
    builder, formula = source.builder(rows), source.roles.formula
    assert formula
    return _Chooser(source, builder, _sample(source, rows, builder, options), options).choice(formula)


def _sample(source: Source, rows: Indices | None, builder: Builder, options: Options) -> Sample:
    count = len(source.target.numbers if rows is None else rows)
    taken = spread_rows(count, int(np.clip(SAMPLE_SCORES // source.outputs, 2_000, SAMPLE_ROWS)))
    columns = {name: one.take(taken) for name, one in builder.columns.items()}
    in_source = taken if rows is None else rows[taken]
    targets, weights = source.target.numbers[in_source], source.row_weights
    weights = None if weights is None else weights[in_source]
    used = [columns[name] for name in (*builder.variables.defaults, *(one.name for one in source.roles.named))]
    clusters, is_continuous = copies_among(used, targets) if used else (None, True)
    counts = weights if weights is not None and not is_continuous and are_counts(weights) else None
    if options.class_weight and source.target.classes:
        factors = np.array([*class_weights(options, source.target.classes, targets, weights).values()])
        weights = factors[targets.astype(np.intp)] * (1 if weights is None else weights)
    clusters = clusters if source.groups is None else source.groups[in_source]
    clusters = clusters if clusters is not None and len(np.unique(clusters)) < 0.95 * len(clusters) else None
    return Sample(columns, targets, weights, source.classes, counts, clusters)


class _Chooser:
    def __init__(self, source: Source, builder: Builder, sample: Sample, options: Options) -> None:
        self._source, self._builder, self._sample, self._options = source, builder, sample, options
        self._deadline = time.monotonic() + TIME_SHARE * (options.time_limit or np.inf)

    def _terms(self, formula: Formula) -> list[Term]:
        return [*self._builder.terms(formula), *map(self._builder.standalone, self._source.roles.offsets)]

    def _as_formula(self, nodes: list[Node]) -> Formula:
        return Formula([(node,) for node in nodes], self._options.fit_bias)

    def choice(self, formula: Formula) -> Choice:
        if not formula.is_auto:
            return self._finished(self._fit(formula), self._terms(formula), self._options.formula or "")
        values, nodes = self._singles()
        fit = self._fit_singles(self._as_formula(nodes))
        if len(values) > 1:
            pairs_of = Pairs(values, self._builder, self._deadline)
            pairs, rare = self._add_pairs(fit, pairs_of.promising(fit), are_tried=True), pairs_of.rare_levels(fit)
            self._settle(fit)
            # A pair may only have made up for terms that had yet to adapt to an earlier one.
            lasting = [node for node in pairs if fit.parts[node.written()].fitted.evidence > LASTING_EVIDENCE]
            nodes += lasting + rare
            fit = fit if lasting == pairs else self._fit(self._as_formula(nodes))
        else:
            self._settle(fit)
        if all(map(self._is_linear, nodes)):  # then it is the model that no formula gives
            nodes = [node.parts[0] if node.calls("s") else node for node in nodes]
            return Choice(self._terms(self._as_formula(nodes)), self._written(nodes))
        return self._finished(fit, self._terms(self._as_formula(nodes)), self._written(nodes))

    def _fit(self, formula: Formula) -> Backfit:
        fit, pairs = self._fit_singles(formula), (term[0] for term in formula.terms if _is_pair(term[0]))
        self._add_pairs(
            fit, (node for node in pairs if not self._builder.standalone(node).needs_ridge), are_tried=False
        )
        self._settle(fit)
        return fit

    def _settle(self, fit: Backfit) -> None:
        for chooses in (True, False, True, False, True) if fit.parts else ():
            fit.sweep(chooses)

    def _is_linear(self, node: Node) -> bool:
        """Or as good as: a column's few levels gain little from being shrunk."""
        if not node.calls("s") or _is_pair(node) or not is_column(node.parts[0]):
            return not node.calls("s")
        default = self._builder.variables.defaults[node.columns[0]]
        return isinstance(default, Category) and not default.pooled and len(default.levels) <= FEW_LEVELS

    def _fit_singles(self, formula: Formula) -> Backfit:
        pairs = {term[0].written() for term in formula.terms if _is_pair(term[0])}
        terms = [term for term in self._terms(formula) if term.title not in pairs]
        fit = Backfit(self._sample, with_defaults(self._options).loss, [one for one in terms if one.span.prior is None])
        for term in terms:
            if term.span.prior is not None:
                fit.add(term, *fit.try_term(term))
        for _ in range(2 if fit.parts else 0):
            fit.sweep(chooses=True)
        return fit

    def _singles(self) -> tuple[dict[Node, Any], list[Node]]:
        """The values of the variables that may form pairs, and the terms of one variable."""
        variables = self._builder.variables
        nodes = list(variables_of(variables.defaults.values(), self._builder.columns))
        values = {node: variables.variable(node).values(self._sample.columns) for node in nodes}
        varying = self._strongest({node: own for node, own in values.items() if own.min() < own.max()})
        varying = {node: own for node, own in varying.items() if not self._runs_on(node)}
        nodes = [node for node in nodes if node in varying or is_column(node)]
        bending = {one for one in nodes if (one in varying or variables.is_category(one)) and _has_three(values[one])}
        first = [call("s", node) if node in bending else node for node in nodes if node in bending or is_column(node)]
        fit = self._fit_singles(self._as_formula(first))

        def as_term(node: Node) -> Node | None:
            """Without evidence a curve is a straight line, and what is no column is left out."""
            if node not in bending:
                return node if is_column(node) or _shows(values[node], fit) else None
            smooth, is_category = call("s", node), variables.is_category(node)
            if (is_category and is_column(node)) or fit.parts[smooth.written()].fitted.evidence > TERM_EVIDENCE:
                return smooth
            return None if is_category else node

        return varying, [*filter(None, map(as_term, nodes)), *self._texts(fit)]

    def _runs_on(self, node: Node) -> bool:
        """In a forecast, new rows lie beyond any knots in time, and a curve would take the seasons from their terms."""
        time = self._source.roles.time
        return bool(time and node.kind == "column" and node.text == time.name)

    def _strongest(self, values: dict[Node, Any]) -> dict[Node, Any]:
        if len(nodes := list(values)) <= MOST_VARIABLES:
            return values
        alone, residuals = [(at, -1) for at in range(len(nodes))], self._fit_singles(Formula([])).residuals
        ranked = Screen(list(values.values())).ranked(alone, residuals)
        return {nodes[at]: values[nodes[at]] for at, _ in sorted(ranked[:MOST_VARIABLES])}

    def _texts(self, fit: Backfit) -> Iterator[Node]:
        for name in self._source.text_columns:
            with suppress(TrainingError):  # no word recurs in these rows
                term = self._builder.standalone(node := call("text", column(name)))
                if not self._builder.variables.defaults or fit.try_term(term)[1].evidence > TEXT_EVIDENCE:
                    yield node

    def _add_pairs(self, fit: Backfit, pairs: Iterator[Node], are_tried: bool) -> list[Node]:
        added = []
        for node in pairs:
            part, proposal = fit.try_term(term := self._builder.standalone(node))
            if not are_tried or (proposal.evidence > PAIR_EVIDENCE and _robust_evidence(fit, part) > PAIR_EVIDENCE):
                before = fit.residuals.loss
                fit.add(term, part, proposal)
                added.append(node)
                for chooses in (False, True) * (len(added) % PAIRS_A_ROUND == 0 or fit.residuals.loss < 0.8 * before):
                    fit.sweep(chooses)
        return added

    def _finished(self, fit: Backfit, terms: list[Term], formula: str) -> Choice:
        if not fit.parts:
            return Choice(terms, formula)
        terms = [
            one if one.span.prior is None else one.but(strength=fit.parts[one.title].fitted.strength) for one in terms
        ]
        l2 = None
        if fit.knows_ridge and self._options.standardize and not any(term.needs_ridge for term in terms):
            weights = self._builder.variables.rows.weights
            total = self._builder.row_count if weights is None else weights.sum()
            l2 = 0.0 if fit.lines.is_well_determined else float(f"{fit.lines.fitted.strength / total:.6g}")
        constant = float(f"{fit.loss.constant:.6g}") if fit.loss.family.fits_constant else None
        return Choice(terms, formula, fit.weights(Encoder(terms)), l2, constant)

    def _written(self, nodes: list[Node]) -> str:
        target, scale = column(self._source.roles.target.name), self._options.scale
        is_a_feature = target.text in self._builder.columns  # as a target that came apart from the table may be
        left = call(scale.name, target).written(True) if scale else "" if is_a_feature else target.written(True)
        return f"{left} ~ {' + '.join(node.written(True) for node in nodes)}".lstrip()


def _robust_evidence(fit: Backfit, part: Part) -> float:
    return part.propose(fit.residuals.without_outliers(), True).evidence


def _shows(values: Any, fit: Backfit) -> bool:
    """Whether the residuals differ between its two values."""
    found, by_chance = Screen([values]).statistics([(0, -1)], fit.residuals)
    return bool(found[0] > by_chance[0] + TERM_EVIDENCE)


def _is_pair(node: Node) -> bool:
    return node.calls("s") and len(node.parts) == 2


def _has_three(values: Array) -> bool:
    """Different values."""
    return bool(((values != values.min()) & (values != values.max())).any())
