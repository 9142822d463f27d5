"""The API's options as flags. Their values go to the server as typed, and it checks them.

The schemas that declare the options take too long to import for --help, so a test holds these tables to them.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Flags = dict[str, tuple[str, str]]  # by name: the form of a value, and the help

JOB: Flags = {
    "target": ("COLUMN", "The column to predict."),
    "formula": ("TEXT", "The terms, such as 'price ~ s(area) + zone * age'; or auto, to choose curves and pairs."),
    "features": ("COLUMN", "Use this column, with all its levels. Repeatable."),
    "exclude": ("COLUMN", "Do not use this column. Repeatable."),
    "categorical": ("COLUMN", "Treat this number column as a category. Repeatable."),
    "missing": ("NAME", "For empty cells: impute, drop or error."),
    "family": (
        "NAME",
        "linear, logistic, sigmoid, hinge, poisson, negative_binomial, gamma, tweedie, huber or quantile.",
    ),
    "method": ("NAME", "auto, batch, stochastic, minibatch or exact."),
    "epochs": ("N", "How many to run; a ceiling for the method auto."),
    "learning_rate": ("X", "The step size, on scaled columns unless --standardize is false."),
    "batch_size": ("N", "Rows a step."),
    "order": ("NAME", "Of the rows: shuffle, given or sample."),
    "optimizer": ("NAME", "plain, momentum, nesterov, adagrad, rmsprop, adadelta or adam."),
    "momentum": ("X", "The constant of momentum and nesterov."),
    "schedule": ("NAME", "constant, inverse_time, exponential, cosine, plateau or settle."),
    "tolerance": ("X", "Stop when the loss changes by less than this."),
    "init": ("NAME", 'The first weights: zeros, normal, mean, or such as {"weights": [0.5], "bias": 1}.'),
    "seed": ("N", "Fixes all that is random."),
    "standardize": ("BOOL", "Whether to train on scaled columns."),
    "fit_bias": ("BOOL", "Whether the model has a bias."),
    "l1": ("X", "The lasso penalty, or auto."),
    "l2": ("X", "The ridge penalty."),
    "huber_delta": ("X", "Where the huber loss turns linear."),
    "quantile": ("X", "For the family quantile."),
    "theta": ("X", "For the family negative_binomial. By default it is estimated."),
    "tweedie_power": ("X", "For the family tweedie."),
    "proportions": ("BOOL", "For logistic: whether the target is a share of trials."),
    "exposure_column": ("COLUMN", "Its logarithm is added to the score."),
    "offset_column": ("COLUMN", "It is added to the score."),
    "baselines": ("JSON", 'The level without a weight, such as {"plan": "basic"}.'),
    "positive_class": ("CLASS", "Which of two classes the score is for."),
    "threshold": ("X", "The probability from which the model predicts that class; or f1, to choose it."),
    "weight_column": ("COLUMN", "Holds each row's weight."),
    "weight_kind": ("NAME", "For standard errors: precision or frequency."),
    "standard_errors": ("NAME", "auto, classical or robust."),
    "group_column": ("COLUMN", "Rows that share its value are held out together."),
    "time_column": ("COLUMN", "The latest rows are held out."),
    "class_weight": ("JSON", "A weight by class, or the word balanced."),
    "validation_fraction": ("X", "The share of rows to hold out."),
    "validation_dataset_id": ("ID", "A dataset to report on each epoch."),
    "patience": ("N", "Stop after so many epochs without a lower validation loss."),
    "search": ("JSON", 'Values to cross-validate, such as {"l2": [0.01, 0.1]}.'),
    "folds": ("N", "Cross-validate in so many folds."),
    "warm_start": ("MODEL", "A model to go on from."),
    "time_limit": ("SECONDS", "Stop training after so long."),
    "name": ("NAME", "A name to point at the model."),
    "promote": ("NAME", "always, or if_better: the name moves only to a model that is no worse."),
    "metadata": ("JSON", "Your own labels."),
    "webhook_url": ("URL", "Is told when the job ends."),
}
DATASET: Flags = {"filename": ("TEXT", "To know the dataset by. By default the file's name.")}

SCORING: Flags = {"threshold": ("X", "The probability from which the positive class is predicted.")}

PREDICTION: Flags = {
    "keep": ("COLUMN", "Print this column first, as it was sent. Repeatable."),
    "interval": ("X", "Add intervals that hold this share of new targets."),
}
READING: Flags = {
    "delimiter": ("CHAR", "Between the cells of a CSV file."),
    "decimal": ("CHAR", "The decimal mark."),
    "header": ("BOOL", "Whether the first row holds names."),
    "quote_char": ("CHAR", "What encloses cells: a double or single quote, or none."),
    "encoding": ("NAME", "Of a text file, such as cp1251."),
    "day_first": ("BOOL", "Whether 01/02/2024 is in February."),
    "sheet": ("NAME", "Of a workbook."),
    "missing_values": ("TEXT", "A cell that counts as missing. Repeatable."),
    "types": ("NAME:TYPE", "A column's type: number, category or date. Repeatable."),
}


def with_flags(flags: Flags) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Puts these in the place of a command's `**options`. Each then holds a list of texts, or None."""

    def parameter(name: str, form: str, text: str) -> inspect.Parameter:
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=form, help=text)
        annotation = Annotated[list[str] | None, option]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(parameter(name, *flag) for name, flag in flags.items())]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {one.name: one.annotation for one in parameters}
        return command

    return decorate
