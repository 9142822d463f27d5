"""A formula's text as a tree, and back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from gdcore import limits
from gdcore.errors import TrainingError, quoted
from gdcore.tables.text import level_text

_LETTER = r"A-Za-z_\u00a1-\u1fff\u2030-\u2fff\u3001-\U0010ffff"  # all but ASCII's signs and Unicode's spaces
_NAME = rf"\.?[{_LETTER}][{_LETTER}0-9.]*"
_GRAMMAR = rf"""
start: [sum] "~" sum | sum
?sum: product (ADD product)* -> chain
?product: interaction (MULTIPLY interaction)* -> chain
?interaction: signed (COLON signed)* -> chain
?signed: ADD signed -> sign | atom (POWER signed)? -> chain
?atom: NUMBER -> number | NAME -> column | QUOTED -> column | DOT -> dot
     | NAME "(" sum ("," sum)* ")" -> call | OPEN sum ")" -> group
ADD: "+" | "-"
MULTIPLY: "*" | "/"
COLON: ":"
POWER: "^"
OPEN: "("
DOT: "."
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /{_NAME}/
QUOTED: /`([^`\\]|\\.)+`/
%ignore /\s+/
"""
_HINTS = {"=": " Arguments have no names.", "`": " A backtick is not closed.", "'": " Put names in backticks."}


@dataclass(frozen=True)
class Node:
    """`text` is a column's name, a number, a function's name, a sign, or the operators between a chain's parts."""

    kind: Literal["column", "number", "dot", "call", "group", "sign", "chain"]
    text: str
    parts: tuple[Node, ...] = ()
    formula: str = field(default="", compare=False, repr=False)
    at: int = field(default=0, compare=False)
    depth: int = field(default=1, compare=False)

    def written(self, backticks: bool = False) -> str:
        parts = [part.written(backticks) for part in self.parts]
        if self.kind == "chain":
            operators = (operator if operator in ":^" else f" {operator} " for operator in self.text)
            return parts[0] + "".join(map(str.__add__, operators, parts[1:], strict=True))
        if self.kind in ("call", "group"):
            return f"{self.text}({', '.join(parts)})"
        if self.kind == "column" and backticks and (self.text == "auto" or not re.fullmatch(_NAME, self.text)):
            return "`" + re.sub(r"([`\\])", r"\\\1", self.text) + "`"
        return self.text + "".join(parts)

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.text in functions

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.text for node in self.walk() if node.kind == "column"))

    def fault(self, cause: str, code: str = "invalid_formula", column: str | None = None) -> TrainingError:
        """It shows the place, unless the node comes from an option."""
        if not self.formula:
            return TrainingError(code, cause, column)
        before, after = self.formula[max(0, self.at - 30) : self.at], self.formula[self.at : self.at + 30]
        place = f"at character {self.at + 1}, {quoted(f'{before}⟨here⟩{after}', 80)}"
        return TrainingError(code, f"In formula, {place}: {cause}", column)


def column(name: str) -> Node:
    return Node("column", name)


def call(function: str, *arguments: Node) -> Node:
    return Node("call", function, arguments)


class Sides(NamedTuple):
    target: Node | None  # a column
    scale: str | None  # the function around it
    right: Node | None  # None for `auto`


@lru_cache(maxsize=32)
def parse(formula: str) -> Sides:
    from lark import UnexpectedInput  # slow to import

    if len(formula) > limits.FORMULA_CHARACTERS:
        raise TrainingError("formula_too_large", f"A formula may have {limits.FORMULA_CHARACTERS:,} characters.")
    try:
        *left, right = _parser().parse(formula).children
    except UnexpectedInput as error:
        is_cut_short = getattr(getattr(error, "token", None), "type", None) == "$END"
        raise _unexpected(formula, len(formula) if is_cut_short else error.pos_in_stream or 0) from None
    is_auto = right.kind == "column" and formula[right.at :].strip() == "auto"
    target, scale = _placed(left[0], formula) if left and left[0] else None, None
    if target and target.calls("log", "log1p") and len(target.parts) == 1:
        target, scale = target.parts[0], target.text
    if target and target.kind != "column":
        raise target.fault("The left side is a column, or log or log1p of one.")
    return Sides(target, scale, None if is_auto else _placed(right, formula))


def _unexpected(formula: str, at: int) -> TrainingError:
    found, place = formula[at : at + 1], Node("dot", "", formula=formula, at=at)
    if not found:
        return place.fault("It ends too early. A term or a closing bracket is missing.")
    hint = (
        " A name with spaces or signs goes in backticks."
        if found.isalnum()
        else _HINTS.get(found.replace('"', "'"), "")
    )
    return place.fault(f"{quoted(found)} cannot stand here.{hint}")


def _placed(node: Node, formula: str) -> Node:
    return replace(node, formula=formula, parts=tuple(_placed(part, formula) for part in node.parts))


def _node(kind: Any, text: str, at: int, parts: Any = ()) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > limits.FORMULA_DEPTH:
        message = f"In formula, at character {at + 1}: it is nested over {limits.FORMULA_DEPTH} deep."
        raise TrainingError("formula_too_large", message)
    return Node(kind, text, tuple(parts), at=at, depth=depth)


class _Nodes:
    """The parser calls these by the names of the grammar's rules."""

    def chain(self, items: list[Any]) -> Any:
        return items[0] if len(items) == 1 else _node("chain", "".join(items[1::2]), items[0].at, items[::2])

    def sign(self, items: list[Any]) -> Node:
        return _node("sign", str(items[0]), items[0].start_pos, items[1:])

    def call(self, items: list[Any]) -> Node:
        return _node("call", str(items[0]), items[0].start_pos, items[1:])

    def group(self, items: list[Any]) -> Node:
        return _node("group", "", items[0].start_pos, items[1:])

    def dot(self, items: list[Any]) -> Node:
        return _node("dot", ".", items[0].start_pos)

    def number(self, items: list[Any]) -> Node:
        return _node("number", level_text(float(items[0])), items[0].start_pos)

    def column(self, items: list[Any]) -> Node:
        name = re.sub(r"\\(.)", r"\1", items[0][1:-1]) if items[0].type == "QUOTED" else str(items[0])
        return _node("column", name, items[0].start_pos)


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", transformer=_Nodes())
