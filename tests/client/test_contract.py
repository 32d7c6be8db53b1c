"""The client against the server's OpenAPI description, error codes and limits."""

import ast
import dataclasses
import inspect
import pickle
import re
from pathlib import Path
from typing import get_type_hints

import jsonschema_rs
import pytest
from fewsight_client import (
    AsyncClient,
    Client,
    answers,
    episodes,
    errors,
    items,
    jobs,
    options,
    saved,
)
from fewsight_client.classifiers import AsyncClassifiers, Classifiers
from fewsight_client.inputs import Class
from pydantic import TypeAdapter

from models.data.images import MAX_IMAGE_BYTES
from openapi.generate import CLIENT_ERRORS, client_errors
from tests.photos import QUERIES, SUPPORT
from workers import limits

ROOT = Path(__file__).parents[2]
ERROR_CLASSES = [
    kind for kind in vars(errors).values() if inspect.isclass(kind) and issubclass(kind, Exception)
]
# /augment and /embed are read as .npz, so the client has no class for their JSON.
ANSWER_TYPES = [errors.ItemError, errors.Problem] + [
    kind
    for module in (answers, saved, jobs)
    for kind in vars(module).values()
    if dataclasses.is_dataclass(kind) and kind.__module__ == module.__name__ and kind is not answers.Augmented
]
# The times are those of one request, and the title only spells out the status. An item's location counts
# within one request, where the client has its own numbering.
LEFT_OUT = {"EpisodeResponse": {"timings_ms"}, "Problem": {"title"}, "ItemError": {"location"}}
NOT_FOR_THE_CLIENT = {"GET /healthz", "GET /readyz", "GET /metrics", "GET /jobs/{job_id}/result"}


@pytest.fixture(scope="session")
def spec(api):
    return api.get("/openapi.json").json()


def shape(schema, definitions):
    """What a schema admits, without its titles, descriptions and bounds. Objects are compared by name."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return name if "properties" in definitions[name] else shape(definitions[name], definitions)
    if "anyOf" in schema:
        return {str(shape(choice, definitions)) for choice in schema["anyOf"]}
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", [])]
    inner = [shape(part, definitions) for part in inner if isinstance(part, dict)]
    return schema["type"], schema.get("format"), sorted(schema.get("enum", [])), inner


@pytest.mark.parametrize("kind", ANSWER_TYPES, ids=lambda kind: kind.__name__)
def test_each_answer_has_the_fields_and_types_of_the_spec(spec, kind):
    name = "EpisodeResponse" if kind is answers.Answers else kind.__name__
    theirs, ours = spec["components"]["schemas"], TypeAdapter(kind).json_schema()
    assert {field: shape(schema, ours.get("$defs")) for field, schema in ours["properties"].items()} == {
        field: shape(schema, theirs)
        for field, schema in theirs[name]["properties"].items()
        if field not in LEFT_OUT.get(name, ())
    }


@pytest.mark.parametrize(
    ("keywords", "name", "arguments"),
    [
        (options.EpisodeOptions, "EpisodeRequest", {"classes", "queries"}),
        (options.AugmentOptions, "AugmentRequest", {"classes", "queries"}),
        (options.PredictOptions, "PredictRequest", {"queries"}),
        (options.ClassifierOptions, "NewClassifier", {"name", "classes"}),
        (options.ClassifierChange, "ClassifierChange", set()),
        (options.ClassChange, "ClassChange", set()),
        (options.ExampleChange, "ExampleChange", set()),
        (Class, "ClassSpec", {"name"}),
    ],
)
def test_every_option_of_the_spec_is_a_keyword_with_the_same_choices(spec, keywords, name, arguments):
    fields = spec["components"]["schemas"][name]["properties"]
    assert {*keywords.__annotations__, *arguments} - {"_"} == set(fields)  # `_` is a KW_ONLY
    for field, schema in fields.items():
        if "enum" in schema:
            assert list(get_type_hints(keywords)[field].__args__) == schema["enum"]


def use_everything(client, dataset, archive):
    client.classify(SUPPORT, QUERIES, top_k=1)
    client.augment(SUPPORT, count=1)
    features = client.embed(QUERIES)
    assert [backbone.name for backbone in client.backbones() if backbone.default] == ["dinov2-small"]
    assert client.base_sets()[0].origin == "built_in"

    kept = client.classifiers
    made = kept.create("tour", {"flower": QUERIES[:2]}, method="none")
    assert kept.change(made, name="round trip").name == kept.list()[0].name == "round trip"
    kept.add_classes(made, {"people": Class(features[1], description="a face")})
    kept.change_class(made, "people", name="person")
    extra = kept.add_examples(made, "flower", SUPPORT["flower"]).added[0]
    assert kept.change_example(made, made.added[1], label="person").label == "person"
    assert kept.predict(made, SUPPORT["person"], nearest=1).labels == ["person"]
    assert kept.report(made).evaluated == 4
    assert kept.example_image(made, extra)[8:12] == b"WEBP"
    kept.delete_example(made, extra)
    kept.delete_class(made, "person")
    assert kept.examples(made, "flower") == made.added[:1]
    kept.export_archive(made, archive)
    assert kept.import_archive(archive, name="copy").name == "copy"
    kept.delete(made)

    job = client.jobs.cancel(client.jobs.start("evaluate", data=dataset, episodes=100_000))
    assert client.jobs.get(job).id == client.jobs.list("evaluate", limit=1)[0].id
    with pytest.raises(errors.NotFound):
        client.jobs.file(job, "curves.png")


@pytest.mark.parametrize("flavour", ["sync", "async"])
def test_the_client_uses_every_route_as_the_spec_describes_it(client, relay, spec, dataset, tmp_path):
    use_everything(client, dataset, tmp_path / "tour.zip")
    operations = {
        f"{method.upper()} {path}": op for path, ops in spec["paths"].items() for method, op in ops.items()
    }
    used = set()
    for seen in relay.seen:
        line = f"{seen.request.method} {seen.path}"
        (name,) = (name for name in operations if re.fullmatch(re.sub(r"{\w+}", "[^/]+", name), line))
        used.add(name)
        declared = {(p["in"], p["name"].lower()) for p in operations[name].get("parameters", [])}
        assert {("query", parameter) for parameter in seen.request.url.params} <= declared
        assert "idempotency-key" not in seen.request.headers or ("header", "idempotency-key") in declared, (
            name
        )
        if seen.request.content:
            content = operations[name]["requestBody"]["content"][seen.request.headers["content-type"]]
            if seen.body is not None:
                jsonschema_rs.validate(content["schema"] | {"components": spec["components"]}, seen.body)
    assert used == set(operations) - NOT_FOR_THE_CLIENT


@pytest.mark.parametrize(
    ("plain", "awaited"),
    [(Client, AsyncClient), (Classifiers, AsyncClassifiers), (jobs.Jobs, jobs.AsyncJobs)],
)
def test_the_sync_client_is_the_async_one_method_for_method(plain, awaited):
    methods = {
        name: value for name, value in vars(awaited).items() if inspect.isfunction(value) and name[0] != "_"
    }
    assert {
        name: value.__wrapped__ for name, value in vars(plain).items() if hasattr(value, "__wrapped__")
    } == methods


def server_codes():
    """Each text that the server's source gives as a `code`, directly or through a constant."""
    trees = [
        ast.parse(path.read_bytes())
        for top in ("models", "workers", "service")
        for path in (ROOT / top).rglob("*.py")
    ]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    named = [(ast.unparse(node.targets[0]), node.value) for node in nodes if isinstance(node, ast.Assign)]
    constants = {name: value for name, value in named if name.isupper()}
    values = [value for name, value in named if name == "code"]
    values += [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "code"]
    values += [
        constants[n.id] for value in values for n in ast.walk(value) if getattr(n, "id", "") in constants
    ]
    return {text for value in values for text in texts(value)}


def texts(node):
    """The strings that an expression can be, or that a tuple holds."""
    if isinstance(node, ast.IfExp):
        return texts(node.body) + texts(node.orelse)
    if isinstance(node, ast.Tuple):
        return [text for part in node.elts for text in texts(part)]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def test_each_error_code_of_the_server_has_its_own_exception_class():
    """To mend a failure, list the code in service/problems.py, and run `make openapi`."""
    assert CLIENT_ERRORS.read_text() == client_errors()
    own = {errors.FewsightError, errors.ConnectionFailed, errors.UnexpectedAnswer}
    from_routing = {"method_not_allowed"}
    assert {kind.code for kind in ERROR_CLASSES if kind not in own} == server_codes() | from_routing
    for kind in ERROR_CLASSES[1:]:
        assert type(errors.error_for(kind.code, "Why.", 400)) is kind


@pytest.mark.parametrize("code", sorted(server_codes()))
def test_an_error_is_of_its_codes_class_and_of_its_statuss_kind_also_in_another_process(code):
    exact = next(kind for kind in ERROR_CLASSES if kind.code == code)
    for status, kind in {409: errors.Conflict, 422: errors.InvalidInput, 503: errors.Unavailable}.items():
        error = errors.Problem(code, "Why.", status).exception()
        for each in (error, pickle.loads(pickle.dumps(error))):
            assert isinstance(each, exact)
            assert isinstance(each, kind) or code == "cancelled"
            assert (each.code, each.detail, each.status, str(each)) == (code, "Why.", status, "Why.")


def test_the_client_splits_within_the_servers_limits():
    assert (episodes.MAX_ITEMS, items.MAX_IMAGE_BYTES) == (limits.MAX_ITEMS, MAX_IMAGE_BYTES)
    assert episodes.QUERIES_A_REQUEST * limits.MAX_CLASSES <= limits.MAX_ANSWER_VALUES
