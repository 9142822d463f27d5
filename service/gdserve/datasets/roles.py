"""Which column plays which part in a job, from the names in its options."""

from dataclasses import dataclass

from gdserve.datasets.table import Column, Table, find_name
from gdserve.errors import Invalid, listed, quoted
from gdserve.schemas.options import Hyperparameters
from gdserve.schemas.reading import Reading


@dataclass(frozen=True)
class Roles:
    target: Column
    weight: Column | None
    candidates: list[Column]  # for features, in the order of the file, or of `features`
    categorical: set[str]


def _conflict(detail: str, column: Column) -> Invalid:
    return Invalid("conflicting_options", detail, column=column.name)


class _Names:
    def __init__(self, table: Table) -> None:
        self._table, self._exact = table, {column.name: column for column in table.columns}

    def one(self, name: str, option: str) -> Column:
        try:
            return self._exact.get(name) or self._table.columns[find_name(name, self._table.names)]
        except Invalid as problem:
            hint = " For a list, repeat the field." if "," in name and option not in ("target", "weight_column") else ""
            raise Invalid(problem.code, f"{option}: {problem.detail}{hint}", **problem.members) from None

    def many(self, names: list[str] | None, option: str) -> dict[str, Column]:
        return {column.name: column for column in (self.one(name, option) for name in names or ())}


def weight_column(table: Table, options: Hyperparameters) -> Column | None:
    if options.weight_column is None:
        return None
    column = _Names(table).one(options.weight_column, "weight_column")
    if column.type != "number":
        raise Invalid(
            "invalid_weight", f"weight_column {quoted(column.name)} does not hold numbers.", column=column.name
        )
    return column


def assign_roles(table: Table, reading: Reading, options: Hyperparameters) -> Roles:
    names, target_name = _Names(table), reading.default_target if options.target is None else options.target
    if target_name is None:
        raise Invalid("target_required", f"Set target to the column to predict, one of {listed(table.names)}.")
    target, weight = names.one(target_name, "target"), weight_column(table, options)
    features, exclude = names.many(options.features, "features"), names.many(options.exclude, "exclude")
    if weight is target:
        raise _conflict(f"{quoted(target.name)} cannot be both the target and weight_column.", target)
    if target.name in exclude:
        raise _conflict(f"{quoted(target.name)} is the target, and cannot be excluded.", target)
    barred = dict.fromkeys(exclude, "in exclude") | {target.name: "the target"}
    barred |= {weight.name: "weight_column"} if weight else {}
    for column in features.values():
        if column.name in barred:
            raise _conflict(f"{quoted(column.name)} is {barred[column.name]}, so it cannot be in features.", column)
    candidates = list(features.values()) or [column for column in table.columns if column.name not in barred]
    categorical, used = names.many(options.categorical, "categorical"), {column.name for column in candidates}
    for column in categorical.values():
        if column is target:
            raise _conflict(
                f"categorical is for features. For classes of {quoted(column.name)}, set family=logistic.", column
            )
        if column.name not in used:
            raise _conflict(f"{quoted(column.name)} is in categorical, but is not a feature.", column)
        if column.type == "date":
            raise _conflict(f"{quoted(column.name)} holds dates. To use them as levels, upload with types.", column)
    return Roles(target, weight, candidates, set(categorical))
