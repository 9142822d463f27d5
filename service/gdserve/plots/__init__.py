"""Pictures of a job: its curves, and its data with the fit."""
