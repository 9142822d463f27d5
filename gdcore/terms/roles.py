"""Which column plays which part in a fit, from the names in its options."""

from dataclasses import dataclass

from gdcore.errors import TrainingError, listed, quoted
from gdcore.options import TableOptions
from gdcore.tables.levels import as_category
from gdcore.tables.table import Column, Table, find_name
from gdcore.terms.targets import Values


@dataclass(frozen=True)
class Roles:
    target: Values
    weight: Column | None
    features: list[Column]  # in the order of the table, or of the option `features`
    screened: bool = False  # they were not named, so useless ones are left out and rare levels pooled
    group: Column | None = None
    time: Column | None = None


def _conflict(message: str, column: str) -> TrainingError:
    return TrainingError("conflicting_options", message, column)


class _Names:
    def __init__(self, table: Table) -> None:
        self._table, self._exact = table, {column.name: column for column in table.columns}

    def one(self, name: str, option: str) -> Column:
        try:
            return self._exact.get(name) or self._table.columns[find_name(name, self._table.names)]
        except TrainingError as error:
            is_list = "," in name and option in ("features", "exclude", "categorical")
            raise error.within(option, " For a list, repeat the field." * is_list) from None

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


def assign_roles(table: Table, options: TableOptions, values: Values | None = None) -> Roles:
    """`values` are a target that is not a column of the table."""
    names, weight = _Names(table), weight_column(table, options.weight_column)
    if values is None and options.target is None:
        raise TrainingError("target_required", f"Set target to the column to predict, one of {listed(table.names)}.")
    target = None if options.target is None else names.one(options.target, "target")
    features, exclude = names.many(options.features, "features"), names.many(options.exclude, "exclude")
    if target and weight is target:
        raise _conflict(f"{quoted(target.name)} cannot be both the target and weight_column.", target.name)
    if target and target.name in exclude:
        raise _conflict(f"{quoted(target.name)} is the target, and cannot be excluded.", target.name)
    barred = dict.fromkeys(exclude, "in exclude")
    group, time = split_columns(table, options)
    if target and (target is group or target is time):
        raise _conflict(f"{quoted(target.name)} is the target, so rows cannot be held out by it.", target.name)
    parts = (target, "the target"), (weight, "weight_column"), (group, "group_column")
    barred |= {column.name: role for column, role in parts if column}
    for name in features.keys() & barred.keys():
        raise _conflict(f"{quoted(name)} is {barred[name]}, so it cannot be in features.", name)
    features = features or {column.name: column for column in table.columns if column.name not in barred}
    for name, column in names.many(options.categorical, "categorical").items():
        if column is target:
            raise _conflict(f"categorical is for features. For classes of {quoted(name)}, set family=logistic.", name)
        if name not in features:
            raise _conflict(f"{quoted(name)} is in categorical, but is not a feature.", name)
        if column.type == "date":
            raise _conflict(f"{quoted(name)} holds dates. To use them as levels, upload with types.", name)
        features[name] = as_category(column)
    if values is None:
        assert target
        values = Values.of_column(target)
    return Roles(values, weight, list(features.values()), not options.features, group, time)
