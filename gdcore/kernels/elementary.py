"""exp and log as polynomials, to the last bit or two: a call to libm would keep a loop scalar."""

import math

from gdcore.kernels.compiler import formula, reinterpret

LOG2_E = 1 / math.log(2)
# ln 2 in two parts. The first has few bits, so that its whole multiples are exact.
LN2_HIGH = 0.693145751953125
LN2_LOW = 1.4286068203094173e-06
# Adding this rounds a number to a whole one, which then stands in the lowest bits.
ROUNDER = 1.5 * 2**52
ROUNDER_BITS = 0x4338000000000000
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@formula
def _cubic(x: float, a: float, b: float, c: float, d: float) -> float:
    return (a + b * x) + (x * x) * (c + d * x)


@formula
def _exp_in_parts(x: float) -> tuple[float, float]:
    """A power of two and a small `excess`, with exp x = power · (1 + excess)."""
    rounded = x * LOG2_E + ROUNDER
    exponent = rounded - ROUNDER
    t = (x - exponent * LN2_HIGH) - exponent * LN2_LOW
    # Taylor's series in three independent pieces, so that a single row does not wait on one long chain.
    low = _cubic(t, 1 / 2, 1 / 6, 1 / 24, 1 / 120)
    middle = _cubic(t, 1 / 720, 1 / 5040, 1 / 40320, 1 / 362880)
    high = _cubic(t, 1 / 3628800, 1 / 39916800, 1 / 479001600, 1 / 6227020800)
    t4 = (t * t) * (t * t)
    excess = t + (t * t) * (low + t4 * (middle + t4 * high))
    power = reinterpret((reinterpret(rounded) + 1023) << 52)
    if x < -708.0:
        return 0.0, 0.0
    if x > 709.0:
        return math.inf, 1.0
    return power, excess


@formula
def exp(x: float) -> float:
    power, excess = _exp_in_parts(x)
    return power + power * excess


@formula
def expm1(x: float) -> float:
    power, excess = _exp_in_parts(x)
    return (power - 1) + power * excess


@formula
def log(x: float) -> float:
    """For finite x > 0: x = 2^exponent · m with m near 1, and ln m = 2 atanh((m − 1) / (m + 1))."""
    bits = reinterpret(x)
    whole = (bits - ROOT_HALF_BITS) >> 52
    m: float = reinterpret(bits - (whole << 52))
    exponent: float = reinterpret(whole + ROUNDER_BITS) - ROUNDER
    s = (m - 1) / (m + 1)
    u = s * s
    u4 = (u * u) * (u * u)
    tail = _cubic(u, 2 / 11, 2 / 13, 2 / 15, 2 / 17) + u4 * (2 / 19)
    series = _cubic(u, 2 / 3, 2 / 5, 2 / 7, 2 / 9) + u4 * tail
    return exponent * LN2_HIGH + (2 * s + (s * u * series + exponent * LN2_LOW))


@formula
def log1p(x: float) -> float:
    total = 1 + x
    return log(total) + (x - (total - 1)) * (1 / total)  # the second term restores what 1 + x rounded off
