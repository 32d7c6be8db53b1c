"""The web page: its files, and the photos of its example. None needs a key, as none holds a user's data."""

import base64
import functools
from dataclasses import replace
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from service.samples import CREDIT, SAMPLES

router = APIRouter(include_in_schema=False)

# Trusted Types make the browser refuse any text as markup, so a name cannot become HTML even by mistake.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # revalidate, so that an upgrade never mixes old modules with new
}
_FILES = StaticFiles(directory=Path(__file__).parents[1] / "static", check_dir=False)

# Harder queries than the sample's own, so that the example has uncertain answers to correct.
_MORE_QUERIES = (
    ("roof.jpg", "pagoda", (120, 60, 280, 220)),
    ("lake.jpg", "pagoda", (400, 130, 640, 370)),
    ("petals.jpg", "flower", (170, 80, 320, 230)),
    ("glasses.jpg", "person", (165, 120, 365, 320)),
    ("flag.jpg", "person", (0, 0, 165, 165)),
)


@router.get("/")
async def page(request: Request) -> Response:
    return await page_file("index.html", request)


@router.get("/static/{path:path}")
async def page_file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/sample")
@functools.cache
def sample_task() -> dict[str, object]:
    examples = {sample.label: sample for sample in SAMPLES}
    more = [replace(examples[of], filename=name, label=None, box=box) for name, of, box in _MORE_QUERIES]
    photos = [
        {"name": each.filename, "label": each.label, "image": base64.b64encode(each.jpeg()).decode()}
        for each in (*SAMPLES, *more)
    ]
    return {"credit": CREDIT, "photos": photos}
