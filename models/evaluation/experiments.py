"""Run an experiment: sample episodes once, solve them in each of its ways, and pair the results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from models.errors import InvalidInput
from models.evaluation.choices import NEED_A_BASE_SET, SWEEPS, Experiment
from models.evaluation.episodes import USUAL_QUERIES, Episodes, Protocol
from models.evaluation.report import ExperimentReport, Interval, Row, interval
from models.evaluation.scoring import Dataset, Outcome, score
from models.evaluation.trials import COUNTS, TRIALS, Comparison
from models.evaluation.tsne import project
from models.options import Options


def run_experiment(
    experiment: Experiment,
    dataset: Dataset,
    protocol: Protocol,
    options: Options,
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> ExperimentReport:
    """`progress` gets the episodes solved and their total over all trials. It may raise to stop the run."""
    _check(experiment, dataset, protocol)
    comparison = Comparison(dataset, *_sample(experiment, dataset, protocol), options)
    trials, episodes = list(TRIALS[experiment](comparison)), comparison.episodes

    def advance(finished_trials: int, done: int) -> None:
        progress(finished_trials * len(episodes) + done, len(trials) * len(episodes))

    rows, first = [], None
    for index, trial in enumerate(trials):
        # Once beforehand, so that imports and the base set's fit are not timed.
        score(dataset, trial.episodes[:1], trial.predict)
        outcome = score(dataset, trial.episodes, trial.predict, partial(advance, index))
        accuracy = 100 * outcome.correct.mean(axis=1)
        rows.append(
            Row(
                name=trial.name,
                value=trial.value,
                accuracy=interval(accuracy),
                difference=None if first is None else interval(accuracy - first),
                small_class_recall=_small_class_recall(episodes, outcome),
                ms_per_episode=1000 * outcome.seconds / len(episodes),
            )
        )
        first = accuracy if first is None else first
    return ExperimentReport(
        experiment=experiment,
        queries_per_episode=episodes.queries.shape[1],
        sweep=SWEEPS.get(experiment),
        rows=rows,
        points=project(dataset, episodes[:1], options) if experiment == "tsne" else [],
    )


def _check(experiment: Experiment, dataset: Dataset, protocol: Protocol) -> None:
    if experiment in NEED_A_BASE_SET and dataset.whole.base is None:
        raise InvalidInput(
            f"Experiment {experiment!r} needs a base set. Name one, or a backbone that comes with one."
        )
    if experiment not in ("baselines", "alone", "transduction") and 0 in protocol.shots:
        raise InvalidInput(
            f"Experiment {experiment!r} needs examples of every class. Ask for 1 shot or more."
        )
    if experiment == "real-shots" and len(set(protocol.shots)) > 1:
        raise InvalidInput("Experiment 'real-shots' needs equal shots. Give one number.")


def _sample(experiment: Experiment, dataset: Dataset, protocol: Protocol) -> tuple[Episodes, Episodes]:
    """The episodes, and the same ones with the further real examples that `real-shots` adds."""
    if experiment != "real-shots":
        episodes = dataset.sample(protocol)
        return episodes, episodes
    k_shot = protocol.shots[0]
    room = int(dataset.whole.shots.min()) - (protocol.queries or USUAL_QUERIES) - k_shot
    spare = dataset.sample(replace(protocol, shots=(k_shot + min(max(room, 1), COUNTS[-1]),)))
    return spare.with_at_most(k_shot), spare


def _small_class_recall(episodes: Episodes, outcome: Outcome) -> Interval | None:
    small = (episodes.shots == episodes.shots.min())[episodes.query_labels]
    if small.all() or not small.any():
        return None
    queried = small.any(axis=1)
    return interval(100 * (outcome.correct & small)[queried].sum(axis=1) / small[queried].sum(axis=1))
