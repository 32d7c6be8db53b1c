"""The OpenAPI description. Routes that take images read their own bodies, so they declare them here."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from service.problems import PROBLEM_JSON, Problem
from workers.schemas.results import JSON

_REF = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}
_FORM_FIELDS = {
    "classes": ("support[fox]", "Examples of one class. Repeat the field, with each class's name."),
    "queries": ("query", "Images to classify."),
    "images": ("image", "Images."),
    "examples": ("example", "Examples."),
}

# 4 by 4 pixels of one colour, for examples that can be sent as they stand.
_PNG_HEADER = "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAIAAAAmkwkpAAAA"
RED = {"image": f"{_PNG_HEADER}EElEQVR42mP8z4AATAxEcQAz0QEH0oWRNwAAAABJRU5ErkJggg=="}
BLUE = {"image": f"{_PNG_HEADER}FElEQVR42mNkYPjPAANMDEgANwcAMdMBB4vf9eEAAAAASUVORK5CYII="}
SQUARES = [{"name": "red square", "examples": [RED]}, {"name": "blue square", "examples": [BLUE]}]


def request_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """`openapi_extra` for a route that calls `read_body` with `model`. A union of models is JSON only."""
    schema = model.model_json_schema(ref_template=_REF)
    definitions = schema.pop("$defs", {}) | {model.__name__: schema}
    content = {JSON: {"schema": {"$ref": _REF.format(model=model.__name__)}, "example": example}}
    if fields := schema.get("properties"):
        form = {name: value for name, value in fields.items() if name not in _FORM_FIELDS}
        for field, description in (_FORM_FIELDS[name] for name in fields if name in _FORM_FIELDS):
            form[field] = {"type": "array", "items": BINARY, "description": description}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": form}}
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
