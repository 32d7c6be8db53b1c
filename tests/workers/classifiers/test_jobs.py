"""The jobs in one process, where another edit can be put at an exact point of their work."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from models.errors import Cancelled, Conflict, NotFound
from models.heads import ridge
from tests.photos import noise
from tests.workers.classifiers.stock import FIXTURES, edit, everything
from workers.classifiers.archive import import_classifier
from workers.classifiers.schemas import AddJob, ChangeJob, NewClassifier, PredictJob
from workers.classifiers.tasks import additions, changes, fits
from workers.classifiers.tasks.answers import predict
from workers.classifiers.tasks.inputs import reader_for
from workers.engine.engine import Engine
from workers.settings import Settings
from workers.tasks.context import Context
from workers.uploads import Upload

UPLOAD = Upload()
IMAGES = [{"sha256": UPLOAD.add(noise(seed))} for seed in range(3)]


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"), database_url=None, backbone="dinov2-small")
    with closing(Engine(settings)) as engine:
        yield Context(engine=engine, owner="me", read_image=UPLOAD.read)


def new(context, *classes, **fields):
    specs = [{"name": f"c{index}", "examples": examples} for index, examples in enumerate(classes)]
    return additions.create(context, NewClassifier(name="jobs", method="none", classes=specs, **fields)).id


def add_to(context, classifier_id, label, *examples):
    return additions.add(
        context, AddJob(classifier_id=classifier_id, class_ref=label, body={"examples": examples})
    )


def move(context, classifier_id, backbone):
    return changes.change(context, ChangeJob(classifier_id=classifier_id, body={"backbone": backbone}))


def answers(context, classifier_id, queries):
    found = predict(context, PredictJob(classifier_id=classifier_id, body={"queries": queries}))
    return np.array([[one.probabilities[c.name] for c in found.classes] for one in found.predictions])


def interrupted(context, stage, action):
    """A context whose job is overtaken by `action`, once, when it reports this stage."""
    actions = [action]
    return replace(context, report=lambda update: update.stage == stage and actions and actions.pop()())


def vectors(count, seed):
    rng = np.random.default_rng(seed)
    centre = np.random.default_rng(seed % 3).normal(size=384)
    return [{"features": row} for row in (0.1 * centre + rng.normal(size=(count, 384))).tolist()]


def test_edits_of_a_large_classifier_update_its_fit_and_equal_a_fresh_one(context, monkeypatch):
    classifier_id = new(context, *(vectors(200, seed) for seed in range(3)))
    queries, reader = vectors(10, 7) + vectors(10, 8), reader_for(context)
    before = answers(context, classifier_id, queries)
    examples = reader.snapshot(classifier_id).examples
    add_to(context, classifier_id, "c0", *queries[:2])
    with edit(reader, classifier_id) as changing:
        changing.remove_example(examples[0].id)
        changing.change_example(examples[1].id, class_id=examples[-1].class_id)

    computed, gram = [], ridge.gram
    monkeypatch.setattr(ridge, "gram", lambda a, b: computed.append(len(a) * len(b)) or gram(a, b))
    fits.load(context, classifier_id)
    assert 0 < sum(computed) < 5 * 600
    updated = answers(context, classifier_id, queries)
    fits._slots.cache_clear()
    np.testing.assert_allclose(updated, answers(context, classifier_id, queries), atol=1e-4)
    assert np.abs(updated - before).max() > 0.1


def test_fits_are_kept_between_requests_and_dropped_past_the_budget(context, monkeypatch):
    first, second = (new(context, vectors(1, 0)) for _ in range(2))
    kept = fits.load(context, first)
    fits.load(context, second)
    assert fits.load(context, first) is kept
    small = context.engine.settings.model_copy(update={"classifier_cache_mb": 1})
    monkeypatch.setattr(context.engine, "settings", small)
    ids = [new(context, vectors(1, 0)) for _ in range(5)]
    loaded = [fits.load(context, each) for each in ids]
    # Each counts for just over a quarter of the budget, and the last one fitted is kept beside it.
    assert [fits.load(context, ids[at]) is loaded[at] for at in (4, 3, 2, 1, 0)] == [True] * 4 + [False]


def test_a_classifier_larger_than_the_budget_is_kept_while_others_are_used(context, monkeypatch):
    settings = context.engine.settings.model_copy(update={"classifier_cache_mb": 1})
    monkeypatch.setattr(context.engine, "settings", settings)
    ids = [new(context, vectors(count, 0)) for count in (1, 400)]
    loaded = [fits.load(context, each) for each in ids]
    assert all(fits.load(context, ids[at]) is loaded[at] for at in (0, 1, 0, 1))


def test_a_job_that_runs_twice_saves_once(context):
    job = replace(context, job_id="run again")
    classifier_id = new(job, IMAGES[:1])
    assert new(job, IMAGES[:1]) == classifier_id != new(job, IMAGES[1:2])
    first, second = (add_to(job, classifier_id, "c0", IMAGES[1]) for _ in range(2))
    assert (second.example_count, second.added) == (2, first.added)
    request = AddJob(classifier_id=classifier_id, body={"classes": [{"name": "more"}]})
    assert [additions.add(job, request).class_count for _ in range(2)] == [2, 2]


def test_examples_and_a_change_of_backbone_that_overtake_each_other_end_in_one_space(context):
    reader = reader_for(context)
    first, second = new(context, IMAGES[:1]), new(context, IMAGES[:1])
    move(
        interrupted(context, "examples", lambda: add_to(context, first, "c0", IMAGES[1])),
        first,
        "siglip2-base",
    )
    add_to(
        interrupted(context, "images", lambda: move(context, second, "siglip2-base")), second, "c0", IMAGES[1]
    )
    expected = everything(reader, new(context, IMAGES[:2], backbone="siglip2-base"))
    for classifier_id in (first, second):
        found = everything(reader, classifier_id)
        assert found[:4] == expected[:4]
        np.testing.assert_allclose(found[4], expected[4], atol=0.01)


def test_examples_for_a_class_that_was_deleted_meanwhile_are_refused(context):
    classifier_id = new(context, [], [])

    def delete_class():
        with edit(reader_for(context), classifier_id) as changing:
            changing.remove_class("c1")

    with pytest.raises(NotFound, match="no class"):
        add_to(interrupted(context, "images", delete_class), classifier_id, "c1", IMAGES[0])


def test_a_cancelled_change_of_backbone_leaves_the_classifier_as_it_was(context):
    def cancel():
        raise Cancelled("The client left.")

    classifier_id = new(context, IMAGES[2:])
    before = everything(reader_for(context), classifier_id)
    with pytest.raises(Cancelled):
        move(interrupted(context, "examples", cancel), classifier_id, "siglip2-base")
    assert everything(reader_for(context), classifier_id) == before


def test_features_of_other_weights_are_refused_until_the_images_are_embedded_again(context):
    classifier_id = new(context, IMAGES[:1], IMAGES[1:2])
    expected = answers(context, classifier_id, IMAGES)
    with edit(reader_for(context), classifier_id) as changing:
        changing.change(config=replace(changing.classifier.config, space="dinov2-small@00000000.224px.v0"))
    for use in (
        lambda: answers(context, classifier_id, IMAGES),
        lambda: add_to(context, classifier_id, "c0", *IMAGES),
    ):
        with pytest.raises(Conflict, match="embeds its images again"):
            use()
    move(context, classifier_id, "dinov2-small")
    np.testing.assert_allclose(answers(context, classifier_id, IMAGES), expected, atol=0.02)


def test_the_first_archive_format_still_predicts(context):
    reader = reader_for(context)
    with (FIXTURES / "archive-1.zip").open("rb") as file:
        classifier_id = import_classifier(reader, file).id
    # As a user of a later release would, should the backbone's space have moved on.
    body = {"backbone": "dinov2-small", "method": "none", "drop_examples_without_images": True}
    changes.change(context, ChangeJob(classifier_id=classifier_id, body=body))
    examples = reader.snapshot(classifier_id).examples
    upload = Upload()
    queries = [{"sha256": upload.add(reader.image(classifier_id, examples[row].id))} for row in (0, 3)]
    found = answers(replace(context, read_image=upload.read), classifier_id, queries)
    assert found.argmax(axis=1).tolist() == [0, 1]
