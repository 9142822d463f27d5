"""Which column plays which part in a fit, from the names in its options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gdcore.errors import TrainingError, listed, quoted
from gdcore.formulas.expansion import Formula, expand
from gdcore.formulas.syntax import Node, call, parse
from gdcore.options import Label, TableOptions
from gdcore.tables.levels import as_category
from gdcore.tables.table import Column, Table, find_name
from gdcore.tables.words import Texts
from gdcore.terms.targets import Values


@dataclass(frozen=True)
class Roles:
    target: Values
    weight: Column | None
    features: list[Column]  # in the order of the table, or of the option `features`
    screened: bool = False  # they were not named, so useless ones are left out and rare levels pooled
    group: Column | None = None
    time: Column | None = None
    formula: Formula | None = None  # whose `.` or `auto` stands for the features
    offsets: Sequence[Node] = ()
    named: Sequence[Column] = ()  # the columns that those two read in any case
    baselines: Mapping[str, Label] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        """All that terms may read."""
        return list({column.name: column for column in (*self.named, *self.features)}.values())


def _conflict(message: str, column: str) -> TrainingError:
    return TrainingError("conflicting_options", message, column)


class _Names:
    def __init__(self, table: Table) -> None:
        self._table, self.exact_names = table, {column.name: column for column in table.columns}

    def one(self, name: str, option: str) -> Column:
        try:
            column = self.exact_names.get(name) or self._table.columns[find_name(name, self._table.names)]
        except TrainingError as error:
            is_list = "," in name and option in ("features", "exclude", "categorical")
            raise error.within(option, " For a list, repeat the field." * is_list) from None
        return column if option == "exclude" else column.checked()

    def exact(self, name: str) -> str:
        """A term such as hour(t) stays as it is."""
        return name if name.endswith(")") and name not in self.exact_names else self.one(name, "baselines").name

    def in_formula(self, node: Node) -> str:
        try:
            return (
                node.text
                if node.text in self.exact_names
                else self._table.names[find_name(node.text, self._table.names)]
            )
        except TrainingError as error:
            raise node.fault(str(error), error.code, error.column) from None

    def many(self, names: list[str] | None, option: str) -> dict[str, Column]:
        return {column.name: column for column in (self.one(name, option) for name in names or ())}


def weight_column(table: Table, name: str | None) -> Column | None:
    if name is None:
        return None
    column = _Names(table).one(name, "weight_column")
    if column.type != "number":
        raise TrainingError(
            "invalid_weight", f"weight_column {quoted(column.name)} does not hold numbers.", column.name
        )
    return column


def split_columns(table: Table, options: TableOptions) -> tuple[Column | None, Column | None]:
    """Those of `group_column` and `time_column`."""
    names, wanted = _Names(table), {"group_column": options.group_column, "time_column": options.time_column}
    group, time = (None if name is None else names.one(name, option) for option, name in wanted.items())
    if time and time.type == "category":
        message = f"time_column {quoted(time.name)} holds neither dates nor numbers, so it has no order."
        raise TrainingError("invalid_option", message, time.name)
    return group, time


def _target(names: _Names, options: TableOptions, is_apart: bool) -> Column | None:
    given = None if options.target is None else names.one(options.target, "target")
    if not options.formula or not (left := parse(options.formula).target):
        return given
    if is_apart and left.text not in names.exact_names:  # it names the target that came apart
        return given
    target = names.one(names.in_formula(left), "formula")
    if given and given is not target:
        raise _conflict(f"target is {quoted(given.name)}, and the formula is for {quoted(target.name)}.", target.name)
    return target


def _offsets(names: _Names, options: TableOptions) -> dict[str, tuple[Column, Node]]:
    """By option: the column, and its term."""
    offsets = {}
    for option in ("exposure_column", "offset_column"):
        if (name := getattr(options, option)) is not None:
            if (column := names.one(name, option)).type != "number":
                raise TrainingError("invalid_option", f"{option} {quoted(column.name)} does not hold numbers.", name)
            cell = Node("column", column.name)
            offsets[option] = column, call("offset", call("log", cell) if option == "exposure_column" else cell)
    return offsets


def _formula(names: _Names, options: TableOptions, eligible: list[str]) -> Formula | None:
    if not options.formula:
        return None
    if (right := parse(options.formula).right) is None:
        return Formula([], options.fit_bias, frozenset(eligible), is_auto=True)
    for option in ("features", "categorical"):
        if getattr(options, option):
            raise TrainingError("conflicting_options", f"formula takes the place of {option}. Leave {option} out.")
    formula = expand(right, names.in_formula, eligible)
    return replace(formula, has_bias=formula.has_bias and options.fit_bias)


def _as_texts(column: Column) -> Column:
    return replace(column, levels=Texts(column.levels)) if column.levels else column


def assign_roles(table: Table, options: TableOptions, values: Values | None = None) -> Roles:
    """`values` are a target that is not a column of the table."""
    names, weight = _Names(table), weight_column(table, options.weight_column)
    target = _target(names, options, is_apart=values is not None)
    if values is None and target is None:
        raise TrainingError("target_required", f"Set target to the column to predict, one of {listed(table.names)}.")
    features, exclude = names.many(options.features, "features"), names.many(options.exclude, "exclude")
    if target and weight is target:
        raise _conflict(f"{quoted(target.name)} cannot be both the target and weight_column.", target.name)
    if target and target.name in exclude:
        raise _conflict(f"{quoted(target.name)} is the target, and cannot be excluded.", target.name)
    (group, time), offsets = split_columns(table, options), _offsets(names, options)
    if target and (target is group or target is time):
        raise _conflict(f"{quoted(target.name)} is the target, so rows cannot be held out by it.", target.name)
    forbidden = dict.fromkeys(exclude, "in exclude") | ({target.name: "the target"} if target else {})
    parts = {"weight_column": weight, "group_column": group} | {option: one for option, (one, _) in offsets.items()}
    barred = {column.name: role for role, column in parts.items() if column} | forbidden
    for name in features.keys() & barred.keys():
        raise _conflict(f"{quoted(name)} is {barred[name]}, so it cannot be in features.", name)
    features = features or {column.name: column for column in table.columns if column.name not in barred}
    features |= _categories(names, options, features, target)
    if (has_matrix := any(column.values.ndim == 2 for column in table.columns)) and (
        options.formula or options.features or exclude or options.categorical
    ):
        raise TrainingError("conflicting_options", "This table is too large and sparse to name its columns one by one.")
    formula = _formula(names, options, list(features))
    named = [*(formula.named if formula else ()), *(column.name for column, _ in offsets.values())]
    for name in forbidden.keys() & set(named):
        raise _conflict(f"{quoted(name)} is {forbidden[name]}, so no term can use it.", name)
    if values is None:
        assert target
        values = Values.of_column(target)
    return Roles(
        values,
        weight,
        [_as_texts(column) for name, column in features.items() if not formula or name in formula.of_dot],
        not options.features and not has_matrix,
        group,
        time,
        formula,
        [node for _, node in offsets.values()],
        [_as_texts(names.one(name, "formula")) for name in named],
        {names.exact(name): level for name, level in (options.baselines or {}).items()},
    )


def _categories(
    names: _Names, options: TableOptions, features: dict[str, Column], target: Column | None
) -> dict[str, Column]:
    columns = names.many(options.categorical, "categorical")
    for name, column in columns.items():
        if column is target:
            raise _conflict(f"categorical is for features. For classes of {quoted(name)}, set family=logistic.", name)
        if name not in features:
            raise _conflict(f"{quoted(name)} is in categorical, but is not a feature.", name)
        if column.type == "date":
            raise _conflict(f"{quoted(name)} holds dates. To use them as levels, upload with types.", name)
    return {name: as_category(column) for name, column in columns.items()}
