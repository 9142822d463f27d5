"""The ways to move weights: `auto`, `exact` and textbook descent."""
