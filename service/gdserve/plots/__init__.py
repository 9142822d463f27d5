"""Pictures of a job's curves, of its data with the fit, and of a model's terms."""
