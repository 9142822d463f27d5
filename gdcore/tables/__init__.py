"""Typed columns, and the way to them from arrays and data frames."""
