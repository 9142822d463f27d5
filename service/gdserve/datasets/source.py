"""A stored dataset as the source of a fit's rows."""

from collections.abc import Callable

from gdcore.formulas.syntax import parse
from gdcore.options import TableOptions
from gdcore.tables.table import Table, find_name
from gdcore.terms.encoder import Encoder
from gdcore.terms.roles import Roles, assign_roles, split_columns, weight_column
from gdcore.terms.source import Known, Source
from gdcore.terms.targets import Values
from gdserve.datasets.catalog import Loaded
from gdserve.datasets.conforming import conform
from gdserve.datasets.encoding import Encoding
from gdserve.memory import large_array
from gdserve.reading.sparse import for_training

Validation = Callable[[Known], Source] | None


def _table(data: Loaded, options: TableOptions) -> Table:
    return for_training(data.table, bool(options.formula or options.features or options.exclude or options.categorical))


def new_source(data: Loaded, options: TableOptions, validation: Validation = None) -> Source:
    is_named = options.target is not None or (options.formula and parse(options.formula).target)
    target = options.target if is_named else data.dataset.reading.default_target
    roles = assign_roles(_table(data, options), options.but(target=target))
    return Source(roles, options, options.missing, None, validation, large_array)


def known_source(table: Table, options: TableOptions, encoding: Encoding, validation: Validation = None) -> Source:
    """The table is read as a model reads it, and nothing is learnt."""
    *features, target = conform(table, encoding.expected_with_target).columns
    weight = weight_column(table, options.weight_column)
    roles = Roles(Values.of_column(target), weight, features, False, *split_columns(table, options))
    known = Known(encoding.encoder, options.loss, encoding.classes)
    return Source(roles, options, options.missing, known, validation, large_array)


def encoding_of(data: Loaded, options: TableOptions, source: Source, encoder: Encoder) -> Encoding:
    table, target = _table(data, options), source.roles.target.name
    return Encoding(
        terms=encoder.terms,
        target=target,
        target_type=table.columns[find_name(target, table.names)].type,
        classes=source.target.classes,
        missing=options.missing,
        file_columns=table.names,
        reading=data.dataset.reading,
    )
