"""A study's progress as the API shows it."""

from typing import Any

from gdcore.state import Metrics
from gdcore.study import Study
from gdserve.datasets.encoding import Encoding
from gdserve.schemas.jobs import Trial


def progress_of(
    study: Study[Encoding], new: list[tuple[int, Metrics]], before: dict[str, Any], ended: bool = False
) -> dict[str, Any]:
    progress = dict(before)
    if new:
        epoch, metrics = new[-1]
        progress |= {"epochs_run": epoch + 1 - study.first_epoch, "loss": metrics["loss"]}
    if ended:  # a time limit can end a resumed job before the epoch that an earlier run had reached
        progress["epochs_run"] = min(progress["epochs_run"], study.training.epochs_run)
    if study.fits:
        progress |= {"fits_done": study.progress.fits_done, "fits": study.fits}
    return progress


def trials_of(study: Study[Encoding]) -> list[Trial] | None:
    trials = study.progress.trials
    return [
        Trial(
            options=trial.options,
            status="diverged"
            if trial.diverged
            else "succeeded"
            if len(trial.folds) * len(trials) == study.fits
            else "pending",
            validation_loss=trial.mean("loss"),
            metrics={name: trial.mean(name) for name in (trial.folds[0] if trial.folds else ())},
            best=number == study.progress.chosen and not trial.diverged,
        )
        for number, trial in enumerate(trials)
    ] or None
