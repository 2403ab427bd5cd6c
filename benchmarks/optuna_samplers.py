"""Optuna's side of samplers.py."""

import optuna
from objectives import Objective

SAMPLERS = {
    "Optuna TPE": optuna.samplers.TPESampler,
    "Optuna GP": optuna.samplers.GPSampler,
    "Optuna NSGA-II": optuna.samplers.NSGAIISampler,
}


def minimize(
    sampler: str, objective: Objective, objectives: int, trials: int, seed: int
) -> list[list[float]]:
    """The scores of each trial, with all of the sampler's defaults."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=SAMPLERS[sampler](seed=seed), directions=["minimize"] * objectives
    )
    study.optimize(objective, n_trials=trials)
    return [trial.values for trial in study.trials]
