"""Random numbers as a function of a seed, a stream and a position, so that no generator has to be saved."""

import numpy as np

from gdcore.kernels.compiler import inlined, kernel
from gdcore.kernels.types import Order

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _key(stream: tuple[int, int, int]) -> np.uint64:
    key = GOLDEN
    for part in stream:
        key = _mix(key + GOLDEN + np.uint64(part))
    return key


@inlined
def _below(bound: int, key: np.uint64, position: int) -> np.uint32:
    fraction = np.int64(_mix(key + np.uint64(position) * GOLDEN) >> np.uint64(11)) * 2.0**-53
    return np.uint32(fraction * bound)


@kernel
def shuffle(items: Order, stream: tuple[int, int, int]) -> None:
    key = _key(stream)
    for i in range(1, len(items)):
        other = _below(i + 1, key, i)
        items[i], items[other] = items[other], items[i]


@kernel
def draw(out: Order, bound: int, stream: tuple[int, int, int]) -> None:
    """Whole numbers below `bound`, with replacement."""
    key = _key(stream)
    for i in range(len(out)):
        out[i] = _below(bound, key, i)
