"""Saved classifiers at scale.

    python benchmarks/classifiers.py speed     500 classes of 20: predicting, and editing against refitting
    python benchmarks/classifiers.py memory    500 classes of 200: peak memory, with the models loaded
    python benchmarks/classifiers.py accuracy A.npz B.npz [--base C.npz]    the local solver against the exact

`speed` and `memory` run the real jobs on a temporary SQLite database, with the default backbone's space and
made-up features: their cost does not depend on the values. `accuracy` needs real ones.
"""

import io
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from models.base_sets.base_set import BaseSet
from models.data.feature_files import read_features
from models.episode import Episode
from models.evaluation.report import interval
from models.heads import kernel, local, updating
from models.vectors import Floats, unit
from workers.catalog.spaces import resolve_space
from workers.classifiers.schemas import AddJob, NewExamples, PredictJob
from workers.classifiers.storage import editing
from workers.classifiers.storage.records import Class, Content, Example, new_ids
from workers.classifiers.tasks import additions, fits
from workers.classifiers.tasks.answers import predict
from workers.classifiers.tasks.inputs import check_names, config_of, reader_for
from workers.engine.engine import Engine
from workers.schemas.episodes import PredictRequest
from workers.schemas.items import Item
from workers.settings import Settings
from workers.tasks.context import Context
from workers.uploads import digest_of

app = typer.Typer(add_completion=False, help=__doc__, rich_markup_mode=None)


class Saved:
    """A classifier of made-up classes, which lie about the features of a real image."""

    def __init__(self, context: Context, n_way: int, shots: int) -> None:
        self.context, self.rng = context, np.random.default_rng(0)
        self.space = resolve_space(context.engine, context.owner, None, None)
        self.means = unit(self.forward_pass() + unit(self.rng.normal(size=(n_way, self.space.dim))))
        ids = new_ids()
        classes = [Class(next(ids), f"product {index}", None, None) for index in range(n_way)]
        check_names(context, self.space, "stda", classes)
        self.id = editing.create(
            reader_for(context),
            name="benchmark",
            config=config_of(self.space, None, "stda"),
            classes=classes,
            contents=(
                Content(Example(next(ids), entry.id, None, None, False), self.draw(label), None)
                for label, entry in enumerate(classes)
                for _ in range(shots)
            ),
        )

    def draw(self, label: int) -> Floats:
        return unit(self.means[label] + unit(self.rng.normal(size=self.space.dim)))

    def forward_pass(self) -> Floats:
        """Of an image that no cache holds."""
        file = io.BytesIO()
        Image.fromarray(self.rng.integers(0, 256, (224, 224, 3), np.uint8)).save(file, "BMP")
        engine, data = self.context.engine, file.getvalue()
        return engine.embed(self.space.backbone, [digest_of(data)], lambda _: data).features[0]

    def predict(self, queries: list[Floats]) -> np.ndarray:
        request = PredictRequest(queries=[Item(features=row.tolist()) for row in queries])
        answer = predict(self.context, PredictJob(classifier_id=self.id, body=request))
        return np.array([[one.probabilities[c.name] for c in answer.classes] for one in answer.predictions])

    def add_example(self) -> None:
        """Until it counts in predictions."""
        label = int(self.rng.integers(len(self.means)))
        body = NewExamples(examples=[Item(features=self.draw(label).tolist())])
        additions.add(self.context, AddJob(classifier_id=self.id, class_ref=f"product {label}", body=body))
        fits.load(self.context, self.id)

    def refit(self) -> None:
        """The vectors of the names stay cached."""
        fits._slots.cache_clear()
        fits.load(self.context, self.id)


@contextmanager
def saved(n_way: int, shots: int) -> Iterator[Saved]:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), database_url=None)
        with closing(Engine(settings)) as engine:
            yield Saved(Context(engine=engine), n_way, shots)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@app.command()
def speed(classes: int = 500, shots: int = 20) -> None:
    with saved(classes, shots) as classifier:
        classifier.refit()
        forward, query = seconds(classifier.forward_pass, 21), classifier.draw(0)
        prediction = seconds(lambda: classifier.predict([query]), 51)
        edit = seconds(classifier.add_example, 11)
        # Halfway between two classes, where a probability is most sensitive.
        doubtful = [unit(classifier.draw(label) + classifier.draw(label - 1)) for label in range(classes)]
        edited = classifier.predict(doubtful)
        refit = seconds(classifier.refit, 3)
        difference = np.abs(edited - classifier.predict(doubtful)).max()
    print(f"{classes} classes of {shots} examples")
    print(f"forward pass {1000 * forward:.1f} ms")
    print(f"prediction {1000 * prediction:.1f} ms: {prediction / forward:.3f} of that")
    print(f"full refit {refit:.2f} s, adding an example {edit:.3f} s: {refit / edit:.1f} times faster")
    print(f"largest difference of a probability from a fresh fit: {difference:.1e}")


@app.command()
def memory(classes: int = 500, shots: int = 200) -> None:
    with saved(classes, shots) as classifier:
        print(f"{classes} classes of {shots} examples")
        print(f"first fit {seconds(classifier.refit):.1f} s")
        print(f"adding an example {seconds(classifier.add_example):.1f} s")
        print(f"prediction {1000 * seconds(lambda: classifier.predict([classifier.draw(0)]), 11):.0f} ms")
        labels = np.arange(classes)
        right = classifier.predict([classifier.draw(label) for label in labels]).argmax(axis=1) == labels
    print(f"{right.sum()} of {classes} queries right")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


@app.command()
def accuracy(data: list[Path], base: Path | None = None, shots: int = 200, queries: int = 200) -> None:
    """One episode of all the files' classes, without names. A class keeps a fifth or more for its queries."""
    files = [read_features(path) for path in data]
    classes = [
        file.features[file.labels == label] for file in files for label in range(len(file.class_names))
    ]
    cuts = [min(shots, len(rows) * 4 // 5) for rows in classes]
    held = [rows[cut : cut + queries] for rows, cut in zip(classes, cuts, strict=True)]
    episode = Episode(
        support=np.concatenate([rows[:cut] for rows, cut in zip(classes, cuts, strict=True)]),
        labels=np.arange(len(classes)).repeat(cuts),
        n_way=len(classes),
        base=base and nameless_base_set(base),
    )
    truth = np.arange(len(classes)).repeat([len(rows) for rows in held])
    updating.EXACT_ROWS = len(episode.labels)
    exact, approximate = (
        100.0 * (kernel.fit(episode, solver).scores(np.concatenate(held)).argmax(axis=1) == truth)
        for solver in (updating.solve, local.solve)
    )
    change = interval(approximate - exact)
    print(f"{len(classes)} classes, {len(episode.labels):,} examples, {len(truth):,} queries")
    print(f"exact {exact.mean():.2f}, local {approximate.mean():.2f}")
    print(f"difference {change.mean:+.2f} ± {change.half_width:.2f}")


def nameless_base_set(path: Path) -> BaseSet:
    """Only its whitening matters here, so any name vectors will do."""
    file = read_features(path)
    names = dict(zip(file.class_names, np.eye(len(file.class_names), dtype=np.float32), strict=True))
    labels = [file.class_names[label] for label in file.labels]
    return BaseSet.build(file.features, labels, names, space="features", name_encoder="vectors")


if __name__ == "__main__":
    app()
