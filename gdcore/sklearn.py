"""`gdcore.fit` as scikit-learn estimators. Their parameters are its options, and None leaves one at its default."""

import inspect
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gdcore.errors import TrainingError
from gdcore.fit import fit
from gdcore.inputs import is_frame
from gdcore.kernels.types import Floats
from gdcore.objective.families import FAMILIES
from gdcore.options import TableOptions

# The target and the weights come with `fit`, and scikit-learn means something else by `warm_start`.
_PARAMETERS = [name for name in TableOptions.model_fields if name not in ("target", "weight_column", "proportions")]
_FOR_CLASSES = ("positive_class", "class_weight", "threshold")
_FOR_NUMBERS = ("huber_delta", "quantile", "theta", "tweedie_power")


def _constructor(family: str, without: tuple[str, ...]) -> Any:
    """scikit-learn reads an estimator's parameters from this signature."""
    defaults = {name: None for name in _PARAMETERS if name not in without} | {"family": family}
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=one) for name, one in defaults.items()
    ]
    signature = inspect.Signature([inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *parameters])

    def __init__(self: Any, **options: Any) -> None:
        signature.bind(self, **options)
        vars(self).update(defaults | options)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


class _Estimator(BaseEstimator):  # type: ignore[misc]
    family: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, reset: bool = False) -> Any:
        """A frame stays as it is, with its text, dates and empty cells."""
        as_given = is_frame(X) or (self.categorical is not None and not hasattr(X, "tocsr"))
        least = 2 if reset else 1
        return validate_data(
            self, X, reset=reset, skip_check_array=as_given, accept_sparse="csr", ensure_min_samples=least
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, classifies: bool) -> None:
        if self.family not in FAMILIES or FAMILIES[self.family].link.classifies != classifies:
            fitting = [name for name, family in FAMILIES.items() if family.link.classifies == classifies]
            message = f"The family of a {type(self).__name__} is one of {', '.join(fitting)}; not {self.family!r}."
            raise TrainingError("invalid_option", message)
        self.result_ = fit(self._checked(X, reset=True), y, row_weights=sample_weight, **self.get_params())
        self.weight_names_ = np.array(self.result_.weight_names, object)
        self.n_iter_ = len(self.result_.history)

    def _target(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return np.asarray(column_or_1d(y, warn=True))


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """After `fit`: `coef_`, named by `weight_names_`; `intercept_`; and the whole `gdcore.Fit` as `result_`."""

    __init__ = _constructor("linear", without=_FOR_CLASSES)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, self._target(y).astype(float), sample_weight, classifies=False)
        self.coef_, self.intercept_ = self.result_.weights, self.result_.bias
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.result_.predict(self._checked(X))


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """After `fit`: `coef_`, named by `weight_names_`; `intercept_`; and the whole `gdcore.Fit` as `result_`.

    `classes_` is sorted, and with two classes the score is for the second, as scikit-learn requires.
    """

    __init__ = _constructor("logistic", without=(*_FOR_NUMBERS, "positive_class"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.family in FAMILIES and FAMILIES[self.family].several_classes
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_classification_targets(y := self._target(y))
        self._fit(X, y, sample_weight, classifies=True)
        self.classes_ = np.array(self.result_.classes, y.dtype)
        self.coef_ = np.atleast_2d(self._centred(self.result_.weights).T)
        self.intercept_ = np.atleast_1d(self._centred(self.result_.bias))
        return self

    def _centred(self, by_class: Any) -> Any:
        """Without a penalty only differences count. gdcore sets the first class to 0, and scikit-learn the mean."""
        if len(self.classes_) == 2 or self.result_.options.l1 or self.result_.options.l2:
            return by_class
        return by_class - by_class.mean(axis=-1, keepdims=True)

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._centred(self.result_.scores(self._checked(X))))

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self.result_.predict(self._checked(X)).astype(self.classes_.dtype)

    @available_if(lambda self: self.family not in FAMILIES or FAMILIES[self.family].link.name == "logit")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.result_.probabilities(self._checked(X))
