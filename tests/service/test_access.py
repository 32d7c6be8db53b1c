import re

import pytest

from tests.photos import problem
from tests.servers import Server, fewsight


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyless"), api_keys="") as server, server.client(None) as client:
        yield client


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_this_machine_needs_no_key(keyless, host):
    assert keyless.get("/backbones", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com:8000", "127.0.0.1.example.com", "["])
def test_a_foreign_host_header_is_refused(keyless, host):
    problem(keyless.get("/backbones", headers={"Host": host}), 403, "foreign_host")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_posts_from_other_sites_are_refused(keyless, headers):
    problem(keyless.post("/episodes", json={}, headers=headers), 403, "cross_site")


def test_posts_from_our_own_page_pass(keyless):
    headers = {"Origin": str(keyless.base_url).rstrip("/"), "Sec-Fetch-Site": "same-origin"}
    problem(keyless.post("/episodes", json={}, headers=headers), 422, "invalid_input")


def test_listening_elsewhere_needs_keys(tmp_path):
    run = fewsight("serve", "--host", "0.0.0.0", home=tmp_path)
    assert run.returncode == 2
    assert "FEWSIGHT_API_KEYS" in run.stderr


@pytest.mark.parametrize("key", [None, "wrong"])
def test_every_route_but_health_needs_a_key(server, key):
    with server.client(key) as client:
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method in operations:
                response = client.request(method, re.sub(r"\{.*?\}", "1", path))
                if path in ("/healthz", "/readyz"):
                    assert response.status_code == 200
                else:
                    problem(response, 401, "unauthorized")


def test_docs_need_no_key_and_no_other_host(server):
    with server.client(None) as client:
        links = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
        assert len(links) >= 2
        for link in links:
            assert link.startswith("/")
            assert client.get(link).status_code == 200
