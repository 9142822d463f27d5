"""A job's progress as the API shows it."""

from typing import Any

from gdcore.objective.metrics import Metrics
from gdcore.selection.selection import ModelSelection
from gdserve.schemas.jobs import Trial


def progress_of(
    selection: ModelSelection, new: list[tuple[int, Metrics]], before: dict[str, Any], ended: bool = False
) -> dict[str, Any]:
    progress = dict(before)
    if new:
        epoch, metrics = new[-1]
        progress |= {"epochs_run": epoch + 1 - selection.first_epoch, "loss": metrics["loss"]}
    if ended:  # a time limit can end a resumed job before the epoch that an earlier run had reached
        progress["epochs_run"] = min(progress["epochs_run"], selection.training.epochs_run)
    if search := selection.trials:
        progress |= {"fits_done": search.fits_done, "fits": len(search.tried) * selection.folds}
    return progress


def trials_of(selection: ModelSelection) -> list[Trial] | None:
    if not (search := selection.trials):
        return None
    return [
        Trial(
            options=trial.options,
            status="diverged" if trial.diverged else "succeeded" if len(trial.folds) == selection.folds else "pending",
            validation_loss=trial.mean("loss"),
            metrics={name: trial.mean(name) for name in (trial.folds[0] if trial.folds else ())},
            best=number == search.chosen and not trial.diverged,
        )
        for number, trial in enumerate(search.tried)
    ]
