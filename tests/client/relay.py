"""A proxy in front of the test server, which records what the client sends and can make things go wrong."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.servers import OTHER_KEY


@dataclass
class Seen:
    request: httpx.Request

    @property
    def path(self):
        return self.request.url.path

    @property
    def body(self):
        is_json = self.request.headers.get("content-type") == "application/json"
        return json.loads(self.request.content) if is_json else None

    @property
    def uploaded(self):
        """The ids of the images that it carries in full."""
        body = self.body or {}
        lists = [body.get(name, []) for name in ("images", "queries", "examples")]
        lists += [entry["examples"] for entry in body.get("classes", [])]
        return [item["id"] for items in lists for item in items if item.get("image")]


def refuse(status, code, **headers):
    """A fault: answer with this problem, and leave the server out of it."""
    problem = {"title": "", "status": status, "code": code, "detail": "Refused."}
    return lambda request, forward: httpx.Response(status, json=problem, headers=headers)


def lose_answer(request, forward):
    """A fault: the server does the work, and the connection breaks before its answer."""
    assert forward(request).is_success


def forget_images(request, forward):
    """A fault: the server holds none of the images, as it keeps each key's apart."""
    request.headers["authorization"] = f"Bearer {OTHER_KEY}"
    return forward(request)


class Relay(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target, self.http = target, httpx.Client(timeout=600, trust_env=False, verify=False)
        self.seen, self.faults = [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        self.http.close()

    def fail(self, path_end, *faults):
        """The next requests whose path ends so meet these faults in turn. None lets one through."""
        self.faults[path_end] = list(faults)

    def sent_to(self, path_end):
        return [seen for seen in self.seen if seen.path.endswith(path_end)]

    def take_uploads(self):
        uploaded = [name for seen in self.seen for name in seen.uploaded]
        self.seen.clear()
        return uploaded

    def answer(self, request):
        self.seen.append(Seen(request))
        waiting = next((v for end, v in self.faults.items() if v and request.url.path.endswith(end)), [None])
        fault = waiting.pop(0)
        return fault(request, self.http.send) if fault else self.http.send(request)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        url, headers = self.server.target + self.path, self.headers.items()
        response = self.server.answer(httpx.Request(self.command, url, headers=headers, content=content))
        if response is not None:
            self.send_response_only(response.status_code)
            for name in ("content-type", "content-length", "retry-after", "location"):
                if name in response.headers:
                    self.send_header(name, response.headers[name])
            self.end_headers()
            self.wfile.write(response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay
