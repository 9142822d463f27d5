"""What each family means outside its loss."""

from dataclasses import dataclass
from typing import Literal

from gdcore.kernels import losses

FamilyName = Literal["linear", "logistic", "sigmoid", "hinge", "poisson", "gamma", "huber", "quantile"]


@dataclass(frozen=True)
class Family:
    code: int
    link: Literal["identity", "logit", "sign", "log"]
    steepest: float  # the largest curvature of the loss, or a rule of thumb where it has none
    newton: bool = False  # the kernel's curvature is the true one
    kinked: bool = False
    separable: bool = False  # its optimum can lie at infinity

    @property
    def classifies(self) -> bool:
        return self.link in ("logit", "sign")


FAMILIES: dict[str, Family] = {
    "linear": Family(losses.LINEAR, "identity", 1.0, newton=True),
    "logistic": Family(losses.LOGISTIC, "logit", 0.25, newton=True, separable=True),
    "sigmoid": Family(losses.SIGMOID, "logit", 0.08, separable=True),
    "hinge": Family(losses.HINGE, "sign", 1.0, kinked=True),
    "poisson": Family(losses.POISSON, "log", 1.0, newton=True, separable=True),
    "gamma": Family(losses.GAMMA, "log", 1.0, newton=True),
    "huber": Family(losses.HUBER, "identity", 1.0),
    "quantile": Family(losses.QUANTILE, "identity", 1.0, kinked=True),
}
