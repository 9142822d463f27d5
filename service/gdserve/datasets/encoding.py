"""What is stored with a model about its table: the terms, the target, and how the training file was read."""

from dataclasses import replace
from functools import cached_property

from pydantic import BaseModel

from gdcore.options import Label, MissingPolicy
from gdcore.tables.table import ColumnType
from gdcore.terms import Matrix
from gdcore.terms.encoder import Encoder
from gdcore.terms.term import AnyTerm
from gdserve.reading import Expected
from gdserve.schemas.reading import Reading
from gdserve.store.compression import compressed


class Encoding(BaseModel, frozen=True):
    terms: list[AnyTerm]
    target: str
    target_type: ColumnType
    classes: list[Label] | None
    missing: MissingPolicy
    file_columns: list[str]
    reading: Reading

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.terms)

    def packed(self) -> bytes:
        return compressed(self.model_dump_json().encode())

    def of(self, encoder: Encoder) -> Encoding:
        """With other terms on the same table."""
        return Encoding(**{name: getattr(self, name) for name in Encoding.model_fields} | {"terms": encoder.terms})

    @cached_property
    def expected(self) -> Expected:
        inputs = self.encoder.inputs
        types = {name: one.read_as for name, one in inputs.items()}
        levels = {name: texts for name, one in inputs.items() if (texts := one.known_texts) is not None}
        width = sum(one.columns for one in inputs.values() if isinstance(one, Matrix))
        return Expected(types, self.file_columns, self.reading, self.target, levels, width)

    @cached_property
    def expected_with_target(self) -> Expected:
        classes = {self.target: frozenset(map(str, self.classes or ()))} if self.target_type == "category" else {}
        types = self.expected.types | {self.target: self.target_type}
        return replace(self.expected, types=types, levels=self.expected.levels | classes)
