"""Typed columns to a design matrix, and weights back to names."""

from gdcore.terms import building as building  # which defines the other kinds of stored terms
from gdcore.terms.category import Category
from gdcore.terms.matrix import Matrix
from gdcore.terms.number import Number
from gdcore.terms.term import Entries, Input, Term, TrainingRows

__all__ = ["Category", "Entries", "Input", "Matrix", "Number", "Term", "TrainingRows"]
