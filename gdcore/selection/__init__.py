"""Model selection: splits, cross-validation, and the fit whose weights are kept."""
