"""The formulas of the manual as plain Python, against which the product is checked."""

import math


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


LOSSES = {
    "linear": lambda z, y: (y - z) ** 2 / 2,
    "logistic": lambda z, y: -y * math.log(sigmoid(z)) - (1 - y) * math.log(sigmoid(-z)),
    "sigmoid": lambda z, y: (y - sigmoid(z)) ** 2 / 2,
    "hinge": lambda z, y: max(0, 1 - (2 * y - 1) * z),
    "poisson": lambda z, y: math.exp(z) - y + (y * (math.log(y) - z) if y else 0),
    "gamma": lambda z, y: y / math.exp(z) - 1 - math.log(y) + z,
    "negative_binomial": lambda z, y, theta=2.5: (
        (y * (math.log(y) - z) if y else 0) - (y + theta) * math.log((y + theta) / (math.exp(z) + theta))
    ),
    "tweedie": lambda z, y, p=1.3: (
        y ** (2 - p) / ((1 - p) * (2 - p)) - y * math.exp((1 - p) * z) / (1 - p) + math.exp((2 - p) * z) / (2 - p)
    ),
    "huber": lambda z, y, delta=1.5: (y - z) ** 2 / 2 if abs(y - z) <= delta else delta * (abs(y - z) - delta / 2),
    "quantile": lambda z, y, q=0.3: max(q * (y - z), (q - 1) * (y - z)),
}
SLOPES = {
    "linear": lambda z, y: z - y,
    "logistic": lambda z, y: sigmoid(z) - y,
    "sigmoid": lambda z, y: (sigmoid(z) - y) * sigmoid(z) * (1 - sigmoid(z)),
}


def descend(X, y, family, rate, epochs, batch_size, fit_bias=True, l2=0.0, rates=None):
    """The weights, bias and mean loss after each epoch, with the rows in their order."""
    w, b, path = [0.0] * len(X[0]), 0.0, []

    def score(x):
        return sum(weight * value for weight, value in zip(w, x, strict=True)) + b

    for epoch in range(epochs):
        step = rate * (rates(epoch) if rates else 1)
        for start in range(0, len(X), batch_size):
            rows = range(start, min(start + batch_size, len(X)))
            slopes = {row: SLOPES[family](score(X[row]), y[row]) for row in rows}
            means = [sum(slopes[row] * X[row][j] for row in rows) / len(rows) for j in range(len(w))]
            w = [weight - step * (mean + l2 * weight) for weight, mean in zip(w, means, strict=True)]
            b -= step * sum(slopes.values()) / len(rows) * fit_bias
        path.append((w, b, sum(LOSSES[family](score(x), t) for x, t in zip(X, y, strict=True)) / len(X)))
    return path
