import asyncio
import io
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fewsight_client import AsyncClient, Class, Client, episodes, errors, items, progress
from PIL import Image

from tests.client.relay import forget_images
from tests.photos import QUERIES, QUERY_LABELS, SUPPORT, episode, item, saved
from tests.servers import KEY, OTHER_KEY

both = pytest.mark.parametrize("flavour", ["sync", "async"])


@both
def test_folders_get_the_answers_of_a_plain_request(client, api, folders):
    answers = client.classify("examples", "photos", nearest=1)
    plain = api.post("/episodes", json=episode()).json()["predictions"]
    assert answers.labels == QUERY_LABELS
    assert [answer.id for answer in answers] == ["photos/a.jpg", "photos/b.jpg", "photos/c.jpg"]
    assert answers[0].nearest[0].id == "examples/flower/1.jpg"
    for answer, expected in zip(answers, plain, strict=True):
        assert answer.probabilities == pytest.approx(expected["probabilities"], abs=1e-4)


def test_every_form_of_an_image_gets_the_same_answer(client, tmp_path):
    image = Image.open(io.BytesIO(QUERIES[0])).resize((48, 48))
    (path := tmp_path / "q.png").write_bytes(saved(image))
    forms = [
        path,
        str(path),
        saved(image),
        io.BytesIO(saved(image)),
        image,
        np.array(image),
        client.embed(path)[0],
    ]
    answers = client.classify(SUPPORT, forms)
    assert [answer.id for answer in answers] == [str(path), str(path), "2", "3", "4", "5", "6"]
    assert [answer.familiarity for answer in answers] == pytest.approx([answers[0].familiarity] * 7, abs=0.02)
    assert answers.labels == ["flower"] * 7


def test_names_and_descriptions_reach_the_server(client):
    assert client.classify(list(SUPPORT), QUERIES).classes[0].examples == 0
    plain, described = (
        client.classify({"a": Class(description=first), "b": Class(description="a woman")}, QUERIES[0])[0]
        for first in ("a bus", "an orange dahlia")
    )
    assert plain.probabilities["a"] < described.probabilities["a"]


@pytest.mark.parametrize(
    "options",
    [
        {"coverage": 0.8, "nearest": 2},
        {"classifier": "logistic", "seed": np.int64(3)},
        {"method": "dc", "top_k": 2},
    ],
)
def test_splitting_the_queries_changes_no_answer(client, relay, vectors, monkeypatch, options):
    classes = {name: vectors(centre, 4) for centre, name in enumerate(SUPPORT)}
    queries = np.concatenate([vectors(centre, 3) for centre in range(4)])
    whole = client.classify(classes, queries, **options)
    monkeypatch.setattr(episodes, "QUERIES_A_REQUEST", 5)
    split = client.classify(classes, queries, **options)
    assert [len(seen.body["queries"]) for seen in relay.sent_to("/episodes")] == [12, 5, 5, 2]
    assert (split.classes, split.warnings, split.coverage) == (whole.classes, whole.warnings, whole.coverage)
    for one, other in zip(split, whole, strict=True):
        for name in ("id", "label", "unknown", "prediction_set"):
            assert getattr(one, name) == getattr(other, name)
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-4)


def test_transductive_queries_go_up_in_batches_but_are_asked_together(
    connect, relay, api, unseen, monkeypatch
):
    monkeypatch.setattr(episodes, "QUERIES_A_REQUEST", 2)
    queries = unseen(5)
    answers = connect(batch_size=2).classify(SUPPORT, queries, transductive=True)
    assert max(len(seen.uploaded) for seen in relay.seen) == 2
    assert [len(seen.body["queries"]) for seen in relay.sent_to("/episodes")] == [5]
    plain = api.post("/episodes", json=episode(queries=[*map(item, queries.values())], transductive=True))
    assert [answer.probabilities for answer in answers] == [
        p["probabilities"] for p in plain.json()["predictions"]
    ]


def test_more_queries_than_one_request_may_hold_are_answered(client):
    answers = client.classify(SUPPORT, QUERIES * 6_700, top_k=1)
    assert answers.labels == QUERY_LABELS * 6_700
    assert answers[-1].id == "20099"


def test_mistakes_are_refused_before_anything_is_sent(client, relay):
    with pytest.raises(errors.LimitExceeded, match="Transductive queries cannot be split"):
        client.classify(SUPPORT, QUERIES * 6_700, transductive=True)
    with pytest.raises(TypeError, match="no option 'topk'"):
        client.classify(SUPPORT, QUERIES, topk=1)
    with pytest.raises(errors.InvalidInput, match="`queries` holds no images"):
        client.classify(SUPPORT, [])
    assert not relay.seen


@both
def test_only_images_that_the_server_lacks_are_uploaded(connect, relay, unseen):
    examples, queries = unseen(3, "e"), unseen(2, "q")
    known = {"e0": examples["e0"], "e1": examples["e1"]}
    connect().classify({"a": known}, {"q0": queries["q0"], "copy": queries["q0"]})
    assert relay.take_uploads() == ["e0", "e1", "q0"]
    connect().classify({"a": examples}, queries)
    assert relay.take_uploads() == ["e2", "q1"]
    connect().embed(examples)
    connect().augment({"a": examples}, queries, count=1)
    assert relay.take_uploads() == []
    connect(api_key=OTHER_KEY).embed(known)
    assert relay.take_uploads() == ["e0", "e1"]


def test_views_of_queries_are_held_apart_from_plain_features(client, relay, unseen):
    queries = unseen(1)
    client.classify(SUPPORT, queries)
    relay.take_uploads()
    for uploads in (["0"], []):
        assert client.classify(SUPPORT, queries, views=2)[0].error is None
        assert len(relay.sent_to("/episodes")) == 1
        assert relay.take_uploads() == uploads


@pytest.mark.parametrize("misses", [1, 3])
@pytest.mark.parametrize("examples_as", ["images", "features"])
def test_features_dropped_before_the_request_are_replaced_silently(
    client, relay, unseen, misses, examples_as
):
    examples, queries = unseen(2), unseen(1) | {"broken": b"not an image"}
    classes = dict(
        zip("ab", examples.values() if examples_as == "images" else client.embed(examples), strict=True)
    )
    expected = client.classify(classes, queries, method="none")
    relay.seen.clear()
    relay.fail("/episodes", *[forget_images] * misses)
    answers = client.classify(classes, queries, method="none")
    assert answers[0].probabilities == pytest.approx(expected[0].probabilities, abs=0.05)
    assert answers[1] == expected[1]
    carried = [bool(seen.uploaded) for seen in relay.sent_to("/episodes")]
    assert carried == ([False, False] if misses == 1 else [False, False, True])


def test_an_unreadable_query_keeps_its_place_and_its_own_number(connect, folders, monkeypatch):
    Path("photos/b2.jpg").write_bytes(QUERIES[0][:2000])
    Path("photos/d.jpg").symlink_to("nowhere")
    Path("photos/e.jpg").write_bytes(bytes(200_001))
    monkeypatch.setattr(items, "MAX_IMAGE_BYTES", 200_000)
    answers = connect(batch_size=2).classify(
        "examples", ["photos", Image.open(io.BytesIO(QUERIES[0][:2000]))]
    )
    assert answers.labels == ["flower", "person", None, "pagoda", None, None, None]
    assert [(a.error.code, a.error.detail.partition(":")[0]) for a in answers if a.error] == [
        ("unreadable_image", "queries[2] 'photos/b2.jpg'"),
        ("unreadable_image", "queries[4] 'photos/d.jpg'"),
        ("image_too_large", "queries[5] 'photos/e.jpg'"),
        ("unreadable_image", "queries[6] '6'"),
    ]


def test_an_unreadable_example_fails_the_call_and_is_named(connect):
    with pytest.raises(errors.UnreadableImage, match=r"^classes\['b'\]\[1\]: this is not a readable image"):
        connect(batch_size=1).classify({"a": QUERIES[0], "b": [QUERIES[1], b"text"]}, QUERIES)


def test_a_batch_stays_under_the_weight_that_a_proxy_allows(connect, relay, unseen):
    connect(batch_mb=2_500 / 2**20).embed(unseen(4))
    assert [len(seen.uploaded) for seen in relay.seen if seen.uploaded] == [2, 2]
    assert max(len(seen.request.content) for seen in relay.seen) < 2_500


@both
def test_embed_and_augment_return_the_servers_arrays(client, api, monkeypatch):
    monkeypatch.setattr(episodes, "QUERIES_A_REQUEST", 2)
    features, made = client.embed(QUERIES), client.augment(SUPPORT, QUERIES, count=4, seed=1)
    plain = api.post("/augment", json=episode(count=4, seed=1)).json()
    assert features.dtype == made.features.dtype == np.float32
    np.testing.assert_allclose(features, plain["query_features"], atol=1e-6)
    np.testing.assert_allclose(
        made.features[made.labels == "flower"], plain["classes"][1]["features"], atol=1e-6
    )
    assert made.support_labels.tolist() == made.classes == list(SUPPORT)
    assert (made.space, made.base_classes) == (plain["space"], [c["base_class"] for c in plain["classes"]])


def test_progress_counts_each_image_once(connect, monkeypatch):
    monkeypatch.setattr(episodes, "QUERIES_A_REQUEST", 2)
    seen = []
    connect(batch_size=2, progress=seen.append).classify(SUPPORT, QUERIES)
    steps = [("examples", 2, 6), ("examples", 3, 6), ("queries", 5, 6), ("queries", 6, 6)]
    assert [(step.stage, step.done, step.total) for step in seen] == steps


@pytest.mark.parametrize(
    ("terminal", "wanted", "shown"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_a_bar_is_drawn_only_for_someone_who_is_watching(connect, monkeypatch, terminal, wanted, shown):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_BAR_DELAY_S", 0)
    connect(progress=wanted).embed(QUERIES)
    assert ("/3 " in screen.getvalue()) == shown


def test_one_client_serves_many_threads_or_tasks(server):
    async def together():
        async with AsyncClient(server.url, api_key=KEY) as client:
            return await asyncio.gather(*(client.classify(SUPPORT, query) for query in QUERIES))

    with Client(server.url, api_key=KEY) as client, ThreadPoolExecutor(3) as threads:
        threaded = list(threads.map(lambda query: client.classify(SUPPORT, query), QUERIES))
    for results in (threaded, asyncio.run(together())):
        assert [answers[0].label for answers in results] == QUERY_LABELS


def test_the_sync_client_works_inside_an_event_loop_as_in_a_notebook(client):
    async def cell():
        return client.classify(SUPPORT, QUERIES).labels

    assert asyncio.run(cell()) == QUERY_LABELS
