"""The OpenAPI description. Routes that take images read their own bodies, so they declare them here.

`python -m service.spec` prints it.
"""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from service.problems import PROBLEM_JSON, Problem
from workers.schemas.results import NPZ

_REF = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_FORM_FIELDS = {
    "classes": {"support[fox]": "Examples of one class. Repeat the field, with each class's name."},
    "queries": {"query": "Images to classify."},
    "images": {"image": "Images."},
    "examples": {"example": "Examples."},
}

# 4 by 4 pixels of one colour, for examples that can be sent as they stand.
RED_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAIAAAAmkwkpAAAAEElEQVR42mP8z4AATAxEcQAz0QEH0oWRNwAAAABJRU5ErkJggg=="
)
BLUE_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAIAAAAmkwkpAAAAFElEQVR42mNkYPjPAANMDEgANwcAMdMBB4vf9eEAAAAASUVORK5CYII="
)

NPZ_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {NPZ: {"schema": _FILE}}}}


def request_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """`openapi_extra` for a route that calls `read_body` with `model`."""
    schema = model.model_json_schema(ref_template=_REF)
    definitions = schema.pop("$defs", {}) | {model.__name__: schema}
    form = {name: value for name, value in schema["properties"].items() if name not in _FORM_FIELDS}
    for name in filter(_FORM_FIELDS.__contains__, schema["properties"]):
        for field, description in _FORM_FIELDS[name].items():
            form[field] = {"type": "array", "items": _FILE, "description": description}
    content = {
        "application/json": {"schema": {"$ref": _REF.format(model=model.__name__)}, "example": example},
        "multipart/form-data": {"schema": {"type": "object", "properties": form}},
    }
    return {"requestBody": {"required": True, "content": content}, "x-definitions": definitions}


def describe(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    schemas = spec["components"]["schemas"] | {"Problem": Problem.model_json_schema()}
    problem = {"schema": {"$ref": _REF.format(model="Problem")}}
    for operation in (operation for path in spec["paths"].values() for operation in path.values()):
        schemas = operation.pop("x-definitions", {}) | schemas
        operation["responses"].pop("422", None)
        operation["responses"]["default"] = {"description": "An error.", "content": {PROBLEM_JSON: problem}}
    unused = ("HTTPValidationError", "ValidationError")
    spec["components"]["schemas"] = {name: schemas[name] for name in sorted(schemas) if name not in unused}
    return spec


if __name__ == "__main__":
    from service.app import create_app
    from workers.settings import Settings

    print(json.dumps(create_app(Settings()).openapi(), indent=2))
