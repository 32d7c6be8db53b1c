from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from models import pipeline
from models.errors import InvalidInput
from models.evaluation import scoring
from models.evaluation.choices import Experiment
from models.evaluation.episodes import Protocol
from models.evaluation.experiments import run_experiment
from models.evaluation.plots import save_plot
from models.evaluation.scoring import by_pipeline, score
from models.options import Options, PaperSettings
from tests.models.evaluation.worlds import made_up_dataset


@pytest.fixture(scope="module")
def dataset():
    return made_up_dataset()


def compared(dataset, **protocol):
    report = run_experiment("baselines", dataset, Protocol(episodes=30, **protocol), Options())
    return {row.name: row for row in report.rows}


def test_reported_accuracies_are_those_of_one_episode_at_a_time(dataset):
    episodes = dataset.sample(Protocol(episodes=30))
    batch, queries = dataset.batch(episodes)
    ours, theirs = [], []
    for index, truth in enumerate(episodes.query_labels):
        episode = batch.pick((index,))
        labels = pipeline.fit(episode, Options()).predict(queries[index]).probabilities.argmax(axis=1)
        ours.append(100 * (labels == truth).mean())
        model = LogisticRegression(C=10).fit(episode.support, episode.labels)
        theirs.append(100 * model.score(queries[index], truth))

    rows = compared(dataset)
    assert list(rows) == ["stda", "none", "names only", "class mean", "logistic regression"]
    assert rows["stda"].accuracy.mean == pytest.approx(np.mean(ours))
    differences = np.subtract(theirs, ours)
    paired = rows["logistic regression"].difference
    assert paired.mean == pytest.approx(differences.mean(), abs=0.15)
    assert paired.half_width == pytest.approx(2.045 * differences.std(ddof=1) / 30**0.5, abs=0.15)


@pytest.mark.parametrize("method", ["stda", "stda-paper", "dc"])
def test_shuffling_and_rebatching_sampled_episodes_changes_no_outcome(dataset, method, monkeypatch):
    episodes, order = dataset.sample(Protocol(episodes=6)), np.array([4, 2, 5, 0, 3, 1])
    solve = by_pipeline(Options(method=method))
    together = score(dataset, episodes, solve).correct
    monkeypatch.setattr(scoring, "BATCH_FLOATS", 1)
    np.testing.assert_array_equal(score(dataset, episodes[order], solve).correct, together[order])


def test_swapped_names_ruin_names_only_and_leave_the_examples_alone(dataset):
    right, swapped = compared(dataset), compared(dataset, swap_names=True)
    assert swapped["names only"].accuracy.mean < 20 < 50 < right["names only"].accuracy.mean
    assert swapped["none"].accuracy == right["none"].accuracy


def test_unequal_shots_report_the_small_classes_beside_equally_small_ones(dataset):
    rows = compared(dataset, n_way=4, shots=(0, 10))
    assert list(rows) == ["stda", "stda, every class at 0", "names only"]
    episodes = dataset.sample(Protocol(episodes=30, n_way=4, shots=(0, 10)))
    correct = score(dataset, episodes, by_pipeline(Options())).correct
    expected = 100 * correct[episodes.query_labels % 2 == 0].mean()
    assert rows["stda"].small_class_recall.mean == pytest.approx(expected)
    assert compared(dataset)["stda"].small_class_recall is None


def test_queries_can_stand_for_their_rows_with_other_features(dataset):
    mirrored = replace(dataset, query_features=dataset.whole.support[::-1])
    assert compared(mirrored)["stda"].accuracy.mean < 30


def test_real_shots_add_real_examples_as_far_as_the_data_goes(dataset):
    first, *rows = run_experiment("real-shots", dataset, Protocol(episodes=15), Options()).rows
    real = {row.value: row.accuracy.mean for row in rows if row.name == "real"}
    assert list(real) == [1, 5, 10]
    assert first.accuracy.mean < real[1] < real[10]


@pytest.mark.parametrize("experiment", get_args(Experiment))
def test_every_experiment_finishes_with_distinct_rows(dataset, experiment, tmp_path):
    updates = []
    report = run_experiment(
        experiment,
        dataset,
        Protocol(n_way=3, queries=4, episodes=2),
        Options(count=4, paper=PaperSettings(steps=2)),
        progress=lambda done, total: updates.append(done / total),
    )
    assert len({(row.name, row.value) for row in report.rows}) == len(report.rows)
    assert updates == sorted(updates)
    assert updates[-1] == 1
    assert len(report.points) == (3 * (4 + 4 + 1 + 2) if experiment == "tsne" else 0)
    if experiment in ("baselines", "lambdas", "time", "tsne"):
        report.points = [replace(point, label=f"$\\{point.label}$") for point in report.points]
        save_plot(report, "$\\title$", tmp_path / "plot.png")
        assert len(Image.open(tmp_path / "plot.png").getcolors(1 << 24)) > 100


@pytest.mark.parametrize(
    ("experiment", "shots", "message"),
    [("ablations", (1,), "needs a base set"), ("augment", (0,), "1 shot"), ("real-shots", (1, 2), "equal")],
)
def test_an_experiment_says_what_it_lacks(dataset, experiment, shots, message):
    without_base = replace(dataset, whole=replace(dataset.whole, base=None))
    with pytest.raises(InvalidInput, match=message):
        run_experiment(experiment, without_base, Protocol(shots=shots), Options())
