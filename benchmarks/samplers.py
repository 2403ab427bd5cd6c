"""Compares flowrun's samplers with Optuna's. benchmarks/tuning runs it."""

import argparse
import importlib
import json
import math
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median, stdev

import flowrun_samplers
import optuna_samplers
from objectives import Problem

Scores = list[list[float]]
Results = dict[str, dict[str, list[float]]]
"""By problem and then by sampler, a number for each seed. Lower is better."""

FOR_ONE = ["flowrun auto", "Optuna GP", "Optuna TPE", "flowrun tpe"]
FOR_TWO = ["flowrun auto", "Optuna GP", "Optuna TPE", "Optuna NSGA-II"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kept", type=Path, help="where Optuna's scores are kept")
parser.add_argument("--seeds", type=int, default=20)
parser.add_argument(
    "--problems", choices=["held_out", "objectives"], default="held_out"
)
OPTIONS = parser.parse_args()
PROBLEMS: dict[str, Problem] = {
    each.name: each for each in importlib.import_module(OPTIONS.problems).PROBLEMS
}


def scores_of(sampler: str, problem: Problem, trials: int, seed: int) -> Scores:
    objective = problem.objective_for(seed)
    if sampler in flowrun_samplers.SAMPLERS:
        return flowrun_samplers.minimize(
            sampler, objective, problem.objectives, trials, seed
        )
    # Optuna takes hours, and does not know its budget, so one study serves every budget and run.
    most = max(problem.budgets)
    kept = OPTIONS.kept / f"{sampler} {problem.name} {most} {seed}.json"
    if not kept.exists():
        scores = optuna_samplers.minimize(
            sampler, objective, problem.objectives, most, seed
        )
        kept.write_text(json.dumps(scores))
    return list(json.loads(kept.read_text())[:trials])


def hypervolume(scores: Scores) -> float:
    area, ceiling = 0.0, 1.1
    for x, y in sorted(scores):
        if x < 1.1 and y < ceiling:
            area, ceiling = area + (1.1 - x) * (ceiling - y), y
    return area


def result_of(sampler: str, name: str, trials: int, seed: int) -> float:
    scores = scores_of(sampler, PROBLEMS[name], trials, seed)
    return min(scores)[0] if len(scores[0]) == 1 else -hypervolume(scores)


def measure(samplers: Sequence[str], objectives: int, trials: int) -> Results:
    names = [
        name
        for name, problem in PROBLEMS.items()
        if problem.objectives == objectives and trials in problem.budgets
    ]
    with ProcessPoolExecutor() as pool:
        studies = {
            (name, sampler): [
                pool.submit(result_of, sampler, name, trials, seed)
                for seed in range(OPTIONS.seeds)
            ]
            for name in names
            for sampler in samplers
        }
    return {
        name: {each: [s.result() for s in studies[name, each]] for each in samplers}
        for name in names
    }


def ranks_of(sampler: str, results: dict[str, list[float]]) -> list[float]:
    """For each seed. Ties share their ranks."""
    return [
        0.5 + sum((other < own) + (other == own) / 2 for other in all_of_seed)
        for own, *all_of_seed in zip(results[sampler], *results.values(), strict=True)
    ]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report(title: str, samplers: Sequence[str], results: Results) -> None:
    print(f"\n{title}\n")
    row("Problem", *samplers, f"Wins, of {OPTIONS.seeds}, over each rival")
    for name, by_sampler in results.items():
        ours, *theirs = by_sampler.values()
        wins = [sum(a < b for a, b in zip(ours, each, strict=True)) for each in theirs]
        medians = [f"{abs(median(each)):.4g}" for each in by_sampler.values()]
        row(name, *medians, ", ".join(map(str, wins)))
    ranks = [
        [rank for by_sampler in results.values() for rank in ranks_of(each, by_sampler)]
        for each in samplers
    ]
    cells = [f"{mean(r):.2f} ± {stdev(r) / math.sqrt(len(r)):.2f}" for r in ranks]
    row("Mean rank", *cells, "")


def milliseconds_per_trial(sampler: str, problem: Problem, trials: int) -> float:
    """For a problem whose objective takes next to no time."""
    side = flowrun_samplers if sampler in flowrun_samplers.SAMPLERS else optuna_samplers
    began = time.perf_counter()
    side.minimize(sampler, problem.objective_for(0), problem.objectives, trials, 0)
    return (time.perf_counter() - began) / trials * 1000


def main() -> None:
    warnings.simplefilter("ignore")  # Some trials of scikit-learn do not converge.
    OPTIONS.kept.mkdir(exist_ok=True)
    for trials in (50, 300):
        report(f"Median best of {trials} trials", FOR_ONE, measure(FOR_ONE, 1, trials))
    report("Median hypervolume of 50 trials", FOR_TWO, measure(FOR_TWO, 2, 50))

    print("\nMilliseconds to choose a trial's values\n")
    row("Study", *FOR_ONE[:3])
    for objectives, trials in ((1, 50), (1, 300), (2, 50)):
        problem = next(p for p in PROBLEMS.values() if p.objectives == objectives)
        times = [milliseconds_per_trial(each, problem, trials) for each in FOR_ONE[:3]]
        row(f"{problem.name}, {trials} trials", *(f"{each:.1f}" for each in times))


if __name__ == "__main__":
    main()
