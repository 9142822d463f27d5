"""Training state as a value. Checkpoints and warm starts save and load it, as JSON that keeps every bit."""

import base64
import io
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator, TypeAdapter, with_config

from gdcore.errors import Notice
from gdcore.kernels.types import Floats
from gdcore.options import Options

Value = TypeVar("Value")


def _array_to_text(array: Floats) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getbuffer()).decode()


def _array_from_text(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array = Annotated[Floats, PlainValidator(_array_from_text), PlainSerializer(_array_to_text)]
GivenOptions = Annotated[Options, PlainSerializer(Options.given)]
Metrics = dict[str, float | None]
StopReason = Literal["converged", "tolerance", "epochs", "early_stopping", "time_limit"]
Outcome = Literal["converged", "separable", "stalled"]
storable = with_config(ConfigDict(ser_json_inf_nan="constants"))


@storable
@dataclass(slots=True)
class Point:
    """Weights, and what one pass says of them."""

    weights: Array
    loss: float
    errors: float  # the weight of the rows in a wrong class, or the sum of squared errors
    value: float  # what is minimised: the loss, smoothed if need be, plus the penalty
    gradient: Array  # of the loss alone


@storable
@dataclass
class Approach:
    """The memory of the method `auto`."""

    point: Point
    anchor: Array  # the weights at which the curvature was measured
    step: Array  # the next one
    effort: int = 0
    smoothing: float = 0.0
    pairs: list[tuple[Array, Array]] = field(default_factory=list)  # steps, and the gradient's change over each
    decrement: float = np.inf  # how much the next step promises
    least_decrement: float = np.inf
    slow: bool = False
    steps: int = 0
    steps_since_anchor: int = 0
    idle: int = 0
    outcome: Outcome | None = None


@storable
@dataclass
class Descent:
    """The memory of textbook descent."""

    weights: Array  # in the middle of an epoch too
    memory: Array  # the optimizer's
    steps: int = 0
    position: int = 0  # rows done in this epoch
    window: list[float] = field(default_factory=list)  # the objective in the last few epochs
    window_mean: float = np.inf  # of the window before
    stalls: int = 0  # windows that were no lower than the one before
    cuts: int = 0  # the same, with those of the models that this one goes on from
    flat: int = 0  # windows in a row that hardly differed from the one before


@storable
@dataclass
class Mark:
    """The end of an epoch."""

    epoch: int
    weights: Array
    value: float
    metrics: Metrics


@storable
@dataclass
class State:
    requested: GivenOptions
    options: GivenOptions  # as resolved
    centre: Array
    scale: Array
    means: Array  # these four describe the rows of the first model, through every warm start
    shares: Array
    start: Array  # the first weights
    rows_seen: int  # with those of earlier models that this one goes on from
    row_weight: float  # the mean among those
    first_epoch: int = 0
    warm: bool = False
    nudging: bool = False  # a warm start at a small rate, after which every later one is too
    start_value: float = np.inf
    last: Mark | None = None
    best: Mark | None = None  # by validation loss
    first_rise: int | None = None  # the epoch at which the loss first rose
    seconds: float = 0.0
    notices: list[Notice] = field(default_factory=list)
    stop_reason: StopReason | None = None
    approach: Approach | None = None
    descent: Descent | None = None

    @property
    def epoch(self) -> int:
        """The one in progress."""
        return self.last.epoch + 1 if self.last else self.first_epoch


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def save(value: object) -> bytes:
    kind: Any = type(value)
    return _adapter(kind).dump_json(value)


def load(kind: type[Value], saved: bytes) -> Value:
    value: Value = _adapter(kind).validate_json(saved)  # type: ignore[arg-type]
    return value
