"""A whole model, its preprocessing included, in languages that other programs run."""
