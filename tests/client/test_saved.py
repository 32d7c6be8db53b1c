import httpx
import pytest
from fewsight_client import Class, classifiers, errors

from tests.client.relay import refuse
from tests.photos import QUERIES, QUERY_LABELS, SUPPORT


def outline(classifier):
    return [(entry.name, entry.examples) for entry in classifier.classes]


def test_a_saved_classifier_answers_as_an_episode_and_uploads_each_query_once(connect, relay, unseen):
    client = connect(batch_size=2)
    made = client.classifiers.create("things", SUPPORT)
    assert all(example.has_image for example in made.added)
    queries = dict(zip("abc", QUERIES, strict=True)) | {"broken": b"text"} | unseen(2)
    client.embed(QUERIES)
    relay.seen.clear()
    answers = client.classifiers.predict(made.id, queries)
    assert relay.take_uploads() == ["broken", "0", "1"]
    assert answers.labels[:4] == [*QUERY_LABELS, None]
    assert answers[3].error.detail.startswith("queries[3] 'broken': ")
    for answer, expected in zip(answers, client.classify(SUPPORT, queries), strict=True):
        assert (answer.id, answer.error) == (expected.id, expected.error)
        assert answer.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


@pytest.mark.parametrize("batch_size", [1, 2, 3, 100])
def test_examples_saved_in_batches_end_in_their_classes_in_order(connect, relay, vectors, batch_size):
    shots = {"none first": 0, "a": 4, "none between": 0, "b": 1, "c": 2, "none last": 0}
    classes = {name: {f"{name}{n}": row for n, row in enumerate(vectors(0, k))} for name, k in shots.items()}
    saved = connect(batch_size=batch_size).classifiers
    made = saved.create("batches", classes, method="none")
    assert (len(relay.seen) == 1) == (batch_size == 100)
    assert outline(made) == list(shots.items())
    assert [(e.label, e.name) for e in made.added] == [
        (name, key) for name in classes for key in classes[name]
    ]
    assert saved.examples(made) == made.added


def test_a_bad_example_in_a_late_batch_leaves_nothing_behind(connect, vectors):
    saved = connect(batch_size=2).classifiers
    made = saved.create("whole", {"a": vectors(0, 1)}, method="none")
    before, bad = len(saved.list()), [*vectors(1, 4), b"text"]
    for write in (
        lambda: saved.create("half", {"a": bad}, method="none"),
        lambda: saved.add_classes(made, {"b": vectors(1, 1), "c": bad}),
        lambda: saved.add_examples(made, "a", bad),
    ):
        with pytest.raises(errors.UnreadableImage, match=r"^(examples|classes\['[ac]'\])\[4\]: this is not"):
            write()
    assert len(saved.list()) == before
    assert saved.examples(made) == made.added
    assert outline(saved.get(made)) == [("a", 1)]


def test_a_repeated_name_is_a_conflict_with_a_saved_class_but_invalid_within_one_call(client):
    made = client.classifiers.create("names", ["fox"], method="none")
    with pytest.raises(errors.Conflict) as saved:
        client.classifiers.add_classes(made, ["fox"])
    with pytest.raises(errors.InvalidInput) as sent:
        client.classifiers.add_classes(made, ["owl", "owl "])
    assert all(isinstance(caught.value, errors.DuplicateName) for caught in (saved, sent))
    assert not isinstance(sent.value, errors.Conflict)


def test_what_could_not_be_taken_back_is_reported(connect, relay, vectors):
    saved = connect(batch_size=1, retry_s=0).classifiers
    made = saved.create("stuck", {"a": []}, method="none")
    relay.fail("/examples", None, refuse(503, "database_unavailable"))
    relay.fail("", None, refuse(503, "database_unavailable"))
    with pytest.raises(errors.DatabaseUnavailable, match=f"still saved in /classifiers/{made.id}"):
        saved.add_examples(made, "a", vectors(0, 2))


@pytest.mark.parametrize("name", ["..", "cats/dogs?#%2F", "cafe\u0301 <b>"])
def test_a_class_name_stays_text(client, vectors, name):
    saved = client.classifiers
    made = saved.create("names", {name: Class(description="old"), "other": vectors(1, 1)}, method="none")
    saved.add_examples(made, name, vectors(0, 2))
    assert len(saved.examples(made, name)) == 2
    assert saved.change_class(made, name, description=None).classes[0].description is None
    saved.delete_class(made, name)
    assert outline(saved.get(made)) == [("other", 1)]
    with pytest.raises(errors.UnknownClass):
        saved.delete_class(made, name)


@pytest.mark.parametrize("example", ["..", "", "../classes/a"])
def test_a_bad_id_cannot_reach_another_route(client, relay, example):
    with pytest.raises(errors.InvalidInput, match="is not an id"):
        client.classifiers.delete_example("abc", example)
    assert not relay.seen


def test_lists_follow_their_pages(client, vectors, monkeypatch):
    saved = client.classifiers
    made = [saved.create("paged", {"a": vectors(0, 5)}, method="none") for _ in range(3)]
    whole = saved.list()
    monkeypatch.setattr(classifiers, "PAGE_SIZE", 2)
    assert saved.list() == whole
    assert saved.examples(made[0]) == made[0].added


@pytest.mark.parametrize("flavour", ["sync", "async"])
def test_an_export_that_breaks_off_starts_again_and_never_spoils_the_old_file(
    connect, relay, vectors, tmp_path
):
    def cut_short(request, forward):
        whole = forward(request)
        return httpx.Response(
            200, content=whole.content[:-99], headers={"content-length": str(len(whole.content))}
        )

    made = connect().classifiers.create("kept", {"a": vectors(0, 2)}, method="none")
    (path := tmp_path / "kept.zip").write_text("old")
    relay.fail("/export", cut_short, cut_short)
    with pytest.raises(errors.ConnectionFailed):
        connect(retry_s=0).classifiers.export_archive(made, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    connect().classifiers.export_archive(made, path)
    assert outline(connect().classifiers.import_archive(path)) == [("a", 2)]


def test_an_archive_path_that_cannot_work_is_refused_before_a_request(client, relay, tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "a.zip"):
        with pytest.raises(errors.InvalidInput, match="cannot be written"):
            client.classifiers.export_archive("abc", path)
        with pytest.raises(errors.InvalidInput, match="is not a file"):
            client.classifiers.import_archive(path)
    assert not relay.seen
