"""R's algebra of terms: a formula's right side as a list of products of variables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from gdcore import limits
from gdcore.formulas.syntax import Node, column

Factors = tuple[Node, ...]
_Terms = dict[frozenset[int], None]  # an ordered set of sets of variables

STANDALONE = ("s", "text", "offset")  # take part in no product
_WRAPPERS = ("s", "text", "factor")  # use a column whole, so `.` does not add it again


@dataclass(frozen=True)
class Formula:
    terms: list[Factors]  # those of fewer factors first
    has_bias: bool = True
    of_dot: frozenset[str] = frozenset()  # the columns that only `.` brings in, which may turn out useless
    is_auto: bool = False

    @property
    def named(self) -> list[str]:
        """The columns that it reads in any case."""
        variables = dict.fromkeys(factor for term in self.terms for factor in term)
        used = (one for one in variables if one.kind != "column" or one.text not in self.of_dot)
        return list(dict.fromkeys(name for variable in used for name in variable.columns))

    @property
    def chooses(self) -> bool:
        """Whether its terms or their smoothness are chosen from the data."""
        return self.is_auto or any(term[0].calls("s") for term in self.terms)


def expand(right: Node, resolve: Callable[[Node], str], eligible: Sequence[str]) -> Formula:
    """`resolve` gives the exact name of a column. `.` stands for those that are `eligible`."""
    right = _resolved(right, resolve)
    wrapped = {node.parts[0].text for node in right.walk() if node.calls(*_WRAPPERS) and len(node.parts) == 1}
    expansion = _Expansion([name for name in eligible if name not in wrapped])
    terms = sorted(expansion.terms(right), key=len)
    variables = list(expansion.variables)
    products = [tuple(variables[number] for number in sorted(term)) for term in terms]
    plain = {factor.text for term in products for factor in term if factor.kind == "column"}
    return Formula(products, expansion.has_bias, frozenset(plain - expansion.written))


def _resolved(node: Node, resolve: Callable[[Node], str]) -> Node:
    if node.kind == "column":
        return replace(node, text=resolve(node))
    return replace(node, parts=tuple(_resolved(part, resolve) for part in node.parts))


class _Expansion:
    def __init__(self, eligible: Sequence[str]) -> None:
        self._eligible, self._work = eligible, 0
        self.variables: dict[Node, int] = {}  # numbered as they first appear
        self._standalone: dict[int, Node] = {}
        self.written: set[str] = set()  # the columns that are named as they are
        self.has_bias = True

    def terms(self, node: Node, is_removed: bool = False) -> _Terms:
        if node.kind == "dot":
            return self._counted((self._variable(column(name)) for name in self._eligible), len(self._eligible), node)
        if node.kind == "group":
            return self.terms(node.parts[0], is_removed)
        if node.kind == "number" or node.kind == "sign" or (node.kind == "chain" and node.text[0] in "+-"):
            return self._sum(node, is_removed)
        if node.kind == "chain":
            return self._power(node, is_removed) if node.text == "^" else self._product(node, is_removed)
        self.written |= {node.text} if node.kind == "column" and not is_removed else set()
        return {self._variable(node): None}

    def _variable(self, node: Node) -> frozenset[int]:
        number = self.variables.setdefault(node, len(self.variables))
        if node.calls(*STANDALONE):
            self._standalone[number] = node
        return frozenset([number])

    def _sum(self, node: Node, is_removed: bool) -> _Terms:
        signs = {"number": "+", "sign": node.text}.get(node.kind, f"+{node.text}")
        total: _Terms = {}
        for sign, part in zip(signs, node.parts or [node], strict=True):
            removes = is_removed != (sign == "-")
            if part.kind == "number":
                self._set_bias(part, removes)
            elif sign == "+":
                total |= self.terms(part, removes)
            else:
                for term in self.terms(part, removes):
                    total.pop(term, None)
        return self._counted(total, len(total), node)

    def _set_bias(self, number: Node, is_removed: bool) -> None:
        if number.text not in ("0", "1"):
            raise number.fault("Only 0 and 1 stand among terms, for the bias. Put arithmetic in I().")
        self.has_bias = (number.text == "1") != is_removed

    def _factor(self, node: Node, is_removed: bool) -> _Terms:
        if node.kind == "number":
            raise node.fault("A number is no term. Put arithmetic in I().")
        return self.terms(node, is_removed)

    def _product(self, node: Node, is_removed: bool) -> _Terms:
        total = self._factor(node.parts[0], is_removed)
        for operator, part in zip(node.text, node.parts[1:], strict=True):
            right = self._factor(part, is_removed)
            if operator == "/":  # nesting: a + a:b
                total = total | self._crossed({frozenset[int]().union(*total): None}, right, part)
            else:
                total = (total | right if operator == "*" else {}) | self._crossed(total, right, part)
        return self._counted(total, 0, node)

    def _power(self, node: Node, is_removed: bool) -> _Terms:
        base, power = node.parts
        if not power.text.isdecimal() or power.kind != "number" or not int(power.text):
            raise power.fault("A power of terms is a whole number from 1.")
        total = terms = self._factor(base, is_removed)
        if len(terms) == 1 and base.kind != "dot":
            raise node.fault(f"Among terms, ^ crosses a sum with itself. For a power, write I({node.written(True)}).")
        for _ in range(min(int(power.text), len(terms)) - 1):
            total = total | self._crossed(total, terms, node)
        return self._counted(total, 0, node)

    def _crossed(self, left: _Terms, right: _Terms, node: Node) -> _Terms:
        crossed = self._counted((one | other for one, other in product(left, right)), len(left) * len(right), node)
        for number in (number for term in crossed if len(term) > 1 for number in term & self._standalone.keys()):
            alone = self._standalone[number]
            advice = " For a curve for each level, or a surface, write s(x, z)." * alone.calls("s")
            raise alone.fault(f"{alone.text}() cannot be part of a product.{advice}")
        return crossed

    def _counted(self, terms: Iterable[frozenset[int]], work: int, node: Node) -> _Terms:
        """The work is counted before it is done, so that a refusal is quick."""
        self._work += work
        if self._work > 10 * limits.TERMS or len(found := dict.fromkeys(terms)) > limits.TERMS:
            raise node.fault(f"It expands past the limit of {limits.TERMS:,} terms.", "formula_too_large")
        return found


def has_contrasts(terms: Sequence[Factors], is_category: Callable[[Node], bool], has_bias: bool) -> list[list[bool]]:
    """For each factor of each term: whether a category loses its baseline there, by R's rule.

    It does where the rest of the term is within an earlier one. Without a bias, the first category keeps all levels.
    """
    found: list[list[bool]] = []
    places: dict[Node, set[int]] = {}  # the terms so far that hold each variable
    for place, term in enumerate(terms):
        holders = [places.setdefault(factor, set()) for factor in term]
        rests = (holders[:at] + holders[at + 1 :] for at in range(len(term)))
        found.append(
            [
                is_category(one) and (not rest or bool(set.intersection(*rest)))
                for one, rest in zip(term, rests, strict=True)
            ]
        )
        if not has_bias and (categories := [at for at, factor in enumerate(term) if is_category(factor)]):
            found[-1][categories[0]], has_bias = False, True
        for own in holders:
            own.add(place)
    return found
