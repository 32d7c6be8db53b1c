from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from models.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from tests.workers.classifiers.stock import SETUP, content, edit, everything, row_counts, save
from workers.classifiers.storage import editing, records
from workers.classifiers.storage.reading import Reader
from workers.classifiers.storage.records import Class, Stale, new_ids
from workers.settings import SHARED


def test_what_is_saved_is_read_back_in_order_across_batches(reader):
    classifier_id = save(reader, 300)
    _, config, classes, examples, features, images = everything(reader, classifier_id)
    assert (config, classes) == (SETUP, [("even", "divisible", [1.0, 2.0]), ("odd", None, None)])
    assert examples[299] == ("odd", "299.png", None, False)
    assert features == [content("", seed, image=False).features.tolist() for seed in range(300)]
    assert (len(images), images[-1]) == (200, content("", 298).image)
    page, cursor = reader.example_page(classifier_id, "odd", 2, None)
    following, _ = reader.example_page(classifier_id, "odd", 1, cursor)
    assert [example.name for example in page.examples + following.examples] == ["1.png", "3.png", "5.png"]


def test_classifiers_come_newest_first_in_pages(reader):
    ids = [save(reader, 0) for _ in range(3)]
    first, cursor = reader.page(2, None)
    second, end = reader.page(2, cursor)
    assert ([classifier.id for classifier in first + second], end) == (ids[::-1], None)


def test_a_failed_edit_changes_nothing(reader):
    classifier_id = save(reader)
    before = reader.snapshot(classifier_id), row_counts(reader)
    with pytest.raises(InvalidInput, match="NUL"), edit(reader, classifier_id) as change:
        change.remove_class("odd")
        change.add_classes([Class(next(new_ids()), "a\0", None, None)])
    assert (reader.snapshot(classifier_id), row_counts(reader)) == before


def test_a_classifier_is_unseen_until_whole_and_a_failure_leaves_no_row(reader):
    def failing(classes):
        yield from (content(classes[0].id, seed, image=False) for seed in range(300))
        assert row_counts(reader)["examples"] == records.BATCH
        assert reader.page(10, None) == ([], None)
        raise InvalidInput("The last example is bad.")

    with pytest.raises(InvalidInput, match="last example"):
        save(reader, contents=failing)
    assert set(row_counts(reader).values()) == {0}


def test_what_a_killed_process_left_is_removed_an_hour_later(reader, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(editing, "_remove_ownerless", lambda *arguments: None)
        editing.remove(reader, save(reader))
    kept = save(reader, 1)
    assert row_counts(reader)["classifiers"] == 2
    later = editing._now_us() + 3601 * 10**6
    monkeypatch.setattr(editing, "_now_us", lambda: later)
    editing.remove(reader, save(reader))
    assert row_counts(reader) == {"classifiers": 1, "classes": 2, "examples": 1, "features": 1, "images": 1}
    assert reader.classifier(kept).example_count == 1


def test_only_one_of_many_threads_adds_the_same_class(reader):
    classifier_id = save(reader)

    def add(_):
        try:
            with edit(reader, classifier_id) as change:
                change.add_classes([Class(next(new_ids()), "zero", None, None)])
        except Conflict as error:
            return error.code

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add, range(6))).count("duplicate_name") == 5
    assert reader.classifier(classifier_id).class_count == 3


def test_removing_takes_the_features_and_images_along(reader):
    classifier_id, other = save(reader, 6), save(reader, 1)
    first = reader.snapshot(classifier_id).examples[0]
    with edit(reader, classifier_id) as change:
        change.remove_class("odd")
        change.remove_example(first.id)
    assert row_counts(reader) == {"classifiers": 2, "classes": 3, "examples": 3, "features": 3, "images": 2}
    assert reader.classifier(classifier_id).example_count == 2
    editing.remove(reader, classifier_id)
    editing.remove(reader, other)
    assert set(row_counts(reader).values()) == {0}


def test_no_byte_of_a_deleted_image_stays_in_the_home_folder(settings, sqlite):
    classifier_id = save(sqlite, 2)
    examples = sqlite.snapshot(classifier_id).examples
    pieces = [image[100:132] for image in sqlite.images([example.id for example in examples])]

    def on_disk():
        data = b"".join(path.read_bytes() for path in settings.home.rglob("*") if path.is_file())
        return [piece in data for piece in pieces]

    assert on_disk() == [True, True]
    with edit(sqlite, classifier_id) as change:
        change.remove_example(examples[0].id)
    assert on_disk() == [False, True]
    editing.remove(sqlite, classifier_id)
    assert on_disk() == [False, False]


def test_a_key_reads_the_shared_classifiers_but_changes_only_its_own(reader):
    shared, other = Reader(reader.settings, SHARED), Reader(reader.settings, "other")
    mine, everyones, theirs = save(reader), save(shared), save(other)
    assert {classifier.id for classifier in reader.page(10, None)[0]} == {mine, everyones}
    assert [classifier.id for classifier in shared.page(10, None)[0]] == [everyones]
    with pytest.raises(Conflict, match="saved by the command line"):
        editing.remove(reader, everyones)
    for unknown in (theirs, "\0", ""):
        with pytest.raises(NotFound):
            editing.remove(reader, unknown)
    assert row_counts(reader)["classifiers"] == 3


def test_features_are_never_read_for_a_snapshot_of_another_space(reader):
    classifier_id = save(reader)
    old = reader.snapshot(classifier_id)
    with edit(reader, classifier_id) as change:
        change.change(config=replace(SETUP, space="another"))
    with pytest.raises(Stale):
        reader.features(old.classifier, [old.examples[0].id])


@pytest.mark.parametrize(("limit", "value"), [("MAX_EXAMPLES", 4), ("MAX_SCORES", 8)])
def test_a_full_classifier_refuses_more(sqlite, monkeypatch, limit, value):
    monkeypatch.setattr(records, limit, value)
    classifier_id = save(sqlite, 4)
    with (
        pytest.raises(LimitExceeded, match=f"limit of {value} examples"),
        edit(sqlite, classifier_id) as change,
    ):
        change.add_examples([content(change.classes()[0].id, 9)])
