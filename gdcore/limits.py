"""The stated limits of training."""

CLASSES = 1_000
EPOCHS = 10_000_000
AUTO_EPOCHS = 10_000  # the ceiling of `epochs=auto`
TRIALS = 200
FOLDS = 20
WEIGHTS = 2_000_000  # over all classes
DECOMPOSED_WEIGHTS = 2_048  # `exact` and standard errors decompose a square matrix of this side
MAGNITUDE = 1e100  # sums of squares of larger numbers could overflow
FORMULA_CHARACTERS = 100_000
FORMULA_DEPTH = 16  # of brackets, functions and operators within each other
TERMS = 25_000
