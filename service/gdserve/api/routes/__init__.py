"""Routes parse, call and return."""
