"""Images for tests: the sample photos, and pictures drawn here."""

import base64
import io

import numpy as np
from PIL import Image

from service.samples import SAMPLES

SUPPORT = {sample.label: sample.jpeg() for sample in SAMPLES if sample.label}
QUERIES = [sample.jpeg() for sample in SAMPLES if not sample.label]
QUERY_LABELS = ["flower", "person", "pagoda"]


def saved(image, file_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def noise(seed, size=16):
    """A PNG that differs for each seed."""
    return saved(Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size, size, 3), np.uint8)))


def item(data, **fields):
    return {"image": base64.b64encode(data).decode(), **fields}


def episode(**fields):
    """A request whose answers are `QUERY_LABELS`."""
    classes = [{"name": name, "examples": [item(data)]} for name, data in SUPPORT.items()]
    return {"classes": classes, "queries": [item(data) for data in QUERIES]} | fields


def labels(response):
    assert response.status_code == 200, response.text
    return [prediction["label"] for prediction in response.json()["predictions"]]


def problem(response, status, code):
    """Check that the response is this error, and return its detail."""
    assert (response.status_code, response.json().get("code")) == (status, code), response.text[:1000]
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 3000
    return response.json()["detail"]
