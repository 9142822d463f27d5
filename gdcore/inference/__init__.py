"""What can be said of fitted weights: diagnostics and standard errors."""
