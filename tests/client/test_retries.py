import pickle
import socket
import time

import httpx
import pytest
from fewsight_client import Client, errors

from tests.client.relay import lose_answer, refuse
from tests.photos import QUERIES, QUERY_LABELS, SUPPORT
from tests.servers import KEY

both = pytest.mark.parametrize("flavour", ["sync", "async"])


@pytest.fixture
def pauses(monkeypatch):
    """The sync client's sleeps, which move its clock and take no time."""
    slept = []
    monkeypatch.setattr("fewsight_client.runtimes.time", type("Time", (), {"sleep": slept.append}))
    monkeypatch.setattr(
        "fewsight_client.session.time", type("Time", (), {"monotonic": lambda: 1 + sum(slept)})
    )
    return slept


def test_a_busy_server_is_asked_again_no_sooner_than_it_says(client, relay, pauses):
    relay.fail(
        "/episodes", refuse(429, "overloaded", **{"retry-after": "7"}), refuse(503, "not_ready"), lose_answer
    )
    assert client.classify(SUPPORT, QUERIES).labels == QUERY_LABELS
    assert 7 < pauses[0] < 8
    assert 0 < pauses[1] <= pauses[2] < 2


def test_retries_end_with_the_servers_own_error(connect, relay, pauses):
    relay.fail("/backbones", *[refuse(503, "no_worker")] * 100)
    with pytest.raises(errors.NoWorker) as caught:
        connect(retry_s=30).backbones()
    assert 22 <= sum(pauses) <= 30
    assert isinstance(caught.value, errors.Unavailable)
    copy = pickle.loads(pickle.dumps(caught.value))  # as when it leaves a worker process
    assert (type(copy), copy.code, copy.status, copy.detail) == (
        errors.NoWorker,
        "no_worker",
        503,
        "Refused.",
    )


@both
def test_a_write_whose_answer_is_lost_happens_once(client, relay, flavour, tmp_path):
    saved = client.classifiers
    before = len(saved.list())
    for path_end in ("/classifiers", "/classes", "/examples", "/import"):
        relay.fail(path_end, lose_answer)
    made = saved.create("once", {"flower": QUERIES[0]}, method="none")
    saved.add_classes(made, {"person": QUERIES[1]})
    assert len(saved.add_examples(made, "flower", SUPPORT["flower"]).added) == 1
    saved.export_archive(made, tmp_path / "once.zip")
    copy = saved.import_archive(tmp_path / "once.zip")
    assert not any(relay.faults.values())
    assert len(saved.list()) == before + 2
    assert [(c.name, c.examples) for c in saved.get(copy).classes] == [("flower", 2), ("person", 1)]


def test_the_same_write_made_twice_on_purpose_happens_twice(client, vectors):
    classes = {"a": vectors(0, 1)}
    assert len({client.classifiers.create("twice", classes, method="none").id for _ in range(2)}) == 2


def test_a_write_without_a_key_is_sent_again_only_if_it_was_refused(client, relay, vectors, pauses):
    made = client.classifiers.create("gone", {"a": vectors(0, 1)}, method="none")
    relay.fail(made.id, refuse(429, "overloaded"), lose_answer)
    with pytest.raises(errors.ConnectionFailed):
        client.classifiers.delete(made)
    assert len(relay.sent_to(made.id)) == 2


def test_a_server_that_never_answered_fails_at_once_and_one_that_did_is_waited_for(client, relay, pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with (
            Client(url) as stranger,
            pytest.raises(errors.ConnectionFailed, match="`fewsight serve` is running"),
        ):
            stranger.backbones()
    assert not pauses
    client.backbones()
    relay.shutdown()
    relay.socket.shutdown(socket.SHUT_RDWR)  # keeps the port, and refuses connections
    with pytest.raises(errors.ConnectionFailed):
        client.backbones()
    assert sum(pauses) > 50


@both
def test_a_timeout_says_what_to_raise_and_is_not_retried(connect, relay):
    relay.fail("/backbones", lambda request, forward: time.sleep(5))
    with pytest.raises(errors.ConnectionFailed, match="Raise `timeout_s`"):
        connect(timeout_s=0.1).backbones()


def test_errors_that_a_retry_cannot_mend_come_at_once_by_their_own_class(connect, relay):
    with pytest.raises(errors.Unauthorized, match="FEWSIGHT_API_KEY"):
        connect(api_key="wrong").backbones()
    with pytest.raises(errors.UnknownBackbone, match="dinov2-small"):
        connect().embed(QUERIES, backbone="dino")
    relay.fail("/backbones", refuse(409, "from_a_newer_server"))
    with pytest.raises(errors.Conflict) as caught:
        connect().backbones()
    assert caught.value.code == "from_a_newer_server"
    assert len(relay.seen) == 3


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (httpx.Response(200, html="<p>Welcome"), errors.UnexpectedAnswer, "did not answer as Fewsight does"),
        (httpx.Response(413, html="<p>Too large"), errors.LimitExceeded, "lower `batch_mb`"),
        (httpx.Response(308, headers={"location": "/new"}), errors.UnexpectedAnswer, "Redirect to /new"),
    ],
)
@pytest.mark.parametrize("path", ["/cache", "/embed"])
def test_answers_from_something_else_are_explained(client, relay, path, response, kind, words):
    relay.fail(path, lambda request, forward: response)
    with pytest.raises(kind, match=words):
        client.embed(QUERIES)


def test_the_environment_gives_the_address_and_key_but_no_proxy_for_this_machine(server, relay, monkeypatch):
    monkeypatch.setenv("FEWSIGHT_URL", f"{server.url}/")
    monkeypatch.setenv("FEWSIGHT_API_KEY", f"{KEY}\r\n")
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", "")
    relay.fail("", refuse(403, "forbidden"))
    with Client() as client:
        assert client.backbones()
        assert KEY.encode() not in pickle.dumps(client)
    assert not relay.seen


def test_bad_settings_are_refused_without_showing_the_key():
    for settings in ({"url": "localhost:8000"}, {"url": ""}, {"api_key": "top\nsecret"}, {"batch_size": 0}):
        with pytest.raises(errors.InvalidInput) as caught:
            Client(**settings)
        assert "secret" not in str(caught.value)
    assert (
        repr(Client("http://me:secret@localhost:9/api/", api_key="secret"))
        == "Client('http://localhost:9/api')"
    )
