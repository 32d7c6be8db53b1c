import json
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE
from models.base_sets.base_set import BaseSet
from models.errors import Cancelled, FewsightError, InvalidInput
from models.vectors import unit
from tests.models.evaluation.worlds import made_up_classes
from workers.catalog import name_encoders
from workers.catalog.base_sets import list_base_sets
from workers.catalog.spaces import ClassNames, name_vectors, resolve_space
from workers.engine.engine import Engine
from workers.schemas.base_set import BaseSetRequest
from workers.schemas.evaluate import EvaluateRequest
from workers.schemas.items import ClassSpec
from workers.settings import SHARED, Settings
from workers.tasks import base_set, evaluate
from workers.tasks.context import Context


@pytest.fixture
def folder(tmp_path):
    """A data folder with features of base and novel classes, their vectors, and those as a GloVe file."""
    folder, vectors = tmp_path / "data", {}
    folder.mkdir()
    for seed, (prefix, classes) in enumerate({"base": 30, "novel": 10}.items()):
        features, labels, named = made_up_classes(prefix, classes, seed=seed)
        np.savez(folder / f"{prefix}.npz", features=features, labels=labels)
        vectors |= {name: vector.tolist() for name, vector in named.items()}
    (folder / "vectors.json").write_text(json.dumps(vectors))
    lines = [" ".join(map(str, [name, *vector])) for name, vector in vectors.items() if name != "base00"]
    (folder / "glove.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture
def engine(folder):
    settings = Settings(home=folder.parent / "home", datasets=folder, glove=folder / "glove.txt")
    with closing(Engine(settings)) as engine:
        yield engine


def build(engine, owner=SHARED, report=lambda update: None, **fields):
    request = BaseSetRequest(**{"name": "mine", "data": "base.npz", "names": "vectors.json"} | fields)
    return base_set.build(Context(engine=engine, owner=owner, report=report), request)


def evaluated(engine, **fields):
    return evaluate.evaluate(
        Context(engine=engine), EvaluateRequest(**{"data": "novel.npz", "episodes": 30} | fields)
    )


def listed(engine, owner):
    return {info.name: info.origin for info in list_base_sets(engine.settings, owner).base_sets}


def code_of(call, *arguments, **fields):
    with pytest.raises(FewsightError) as caught:
        call(*arguments, **fields)
    return caught.value.code


def test_a_keys_base_set_is_its_own_and_hides_a_shared_one_from_it_alone(engine):
    build(engine)
    build(engine, "first", data="novel.npz")
    build(engine, "first", name="private")
    assert listed(engine, "first") == {"built-in": "built_in", "mine": "own", "private": "own"}
    assert listed(engine, "second") == {"built-in": "built_in", "mine": "shared"}
    assert len(resolve_space(engine, "first", None, "mine").base.class_names) == 10
    assert len(resolve_space(engine, "second", None, "mine").base.class_names) == 30
    for name in ("private", "../first/private"):
        assert code_of(resolve_space, engine, "second", None, name) == "unknown_base_set"


def test_a_builds_fits_come_from_the_cache_and_equal_fresh_ones(engine, monkeypatch):
    build(engine)
    fresh = BaseSet.load(engine.settings.folder("base_sets", SHARED) / "mine.safetensors")
    expected = fresh.means, fresh.encoder, fresh.whiten(fresh.features)
    for fit in ("means", "encoder", "_whitening"):
        monkeypatch.delattr(BaseSet, fit)
    base = resolve_space(engine, SHARED, None, "mine").base
    for found, wanted in zip((base.means, base.encoder, base.whiten(base.features)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_a_rebuilt_base_set_is_used_at_once(engine):
    build(engine)
    before = resolve_space(engine, SHARED, None, "mine")
    build(engine, data="novel.npz")
    after = resolve_space(engine, SHARED, None, "mine")
    assert (before.backbone, after.backbone, after.dim) == (None, None, 24)
    assert after.base.class_names[0] == "novel00"
    assert after.name != before.name
    assert (len(before.base.means), len(after.base.means)) == (30, 10)


def test_a_failed_or_cancelled_build_leaves_the_earlier_base_set_whole(engine, folder):
    def cancel(update):
        raise Cancelled("Cancelled.")

    build(engine)
    stored = engine.settings.folder("base_sets", SHARED)
    before = {path: path.read_bytes() for path in stored.iterdir()}
    (folder / "cut.npz").write_bytes((folder / "base.npz").read_bytes()[:999])
    (folder / "strangers.csv").write_text("fox,1,2\nsnail,2,1\n")
    assert code_of(build, engine, data="cut.npz") == "invalid_input"
    assert code_of(build, engine, names="strangers.csv") == "invalid_input"
    assert code_of(build, engine, backbone="dinov2-small") == "dimension_mismatch"
    assert code_of(build, engine, data="novel.npz", report=cancel) == "cancelled"
    assert {path: path.read_bytes() for path in stored.iterdir()} == before


def test_a_damaged_base_set_is_reported_and_hides_no_other(engine):
    build(engine)
    (engine.settings.folder("base_sets", SHARED) / "torn.safetensors").write_bytes(b"torn")
    assert list(listed(engine, SHARED)) == ["built-in", "mine"]
    assert "torn" in list_base_sets(engine.settings, SHARED).warnings[0]


def test_the_shipped_base_sets_name_is_reserved(engine):
    with pytest.raises(InvalidInput, match="Choose another"):
        build(engine, name="built-in")


@pytest.mark.parametrize("name", [DEFAULT_BACKBONE, "siglip2-base", "dinov2-small"])
def test_the_default_backbone_and_its_towers_come_with_their_part_of_the_shipped_set(engine, name):
    space = resolve_space(engine, SHARED, name, None)
    assert space.base.space == space.name == BUILT_IN[name].space
    assert space.base.features.shape[1] == space.dim
    assert space.name_encoder == "siglip2"
    episode = space.episode(space.base.features, space.base.labels, ClassNames(None, np.zeros(64, bool), []))
    assert (episode.text_slice is None) == (name == "dinov2-small")
    assert resolve_space(engine, SHARED, name, "built-in").base is space.base


def test_a_base_set_from_another_space_is_refused(engine):
    build(engine)
    assert code_of(resolve_space, engine, SHARED, DEFAULT_BACKBONE, "mine") == "space_mismatch"
    assert code_of(resolve_space, engine, SHARED, "fast", "built-in") == "space_mismatch"
    assert resolve_space(engine, SHARED, "fast", None).name_encoder == "siglip2"


def test_semantic_vectors_stand_in_for_names_and_a_class_without_one_is_reported(engine):
    build(engine)
    space = resolve_space(engine, SHARED, None, "mine")
    names = name_vectors(
        engine, SHARED, space, [ClassSpec(name="a"), ClassSpec(name="b", semantic=[1e300] * 6)]
    )
    assert names.named.tolist() == [False, True]
    np.testing.assert_array_equal(names.vectors[1], np.ones(6))
    assert "'a': no `semantic`" in names.warnings[0]
    assert (
        code_of(name_vectors, engine, SHARED, space, [ClassSpec(name="b", semantic=[1])])
        == "dimension_mismatch"
    )


def test_names_that_glove_does_not_know_are_reported_when_building_and_serving(engine):
    built = build(engine, names="glove")
    assert (built.classes, built.name_dim) == (29, 6)
    assert "Left out 'base00'" in built.warnings[0]
    classes = [
        ClassSpec(name="Novel01"),
        ClassSpec(name="zzz"),
        ClassSpec(name="yyy", description="a novel01"),
    ]
    names = name_vectors(engine, SHARED, resolve_space(engine, SHARED, None, "mine"), classes)
    assert names.named.tolist() == [True, False, True]
    np.testing.assert_array_equal(names.vectors[0], names.vectors[2])
    assert "'zzz': GloVe knows none" in names.warnings[0]


def test_glove_names_are_cached_and_other_word_vectors_are_refused(engine, folder):
    build(engine, names="glove")
    space = resolve_space(engine, SHARED, None, "mine")
    (folder / "glove.txt").write_text("base01 1 2 3 4 5 6\nnovel01 6 5 4 3 2 1\n")
    name_encoders._open_glove.cache_clear()
    cached = name_vectors(engine, SHARED, space, [ClassSpec(name="base01")])
    np.testing.assert_allclose(unit(cached.vectors[0]), unit(space.base.names[0]), atol=1e-6)
    assert (
        code_of(name_vectors, engine, SHARED, space, [ClassSpec(name="novel01")]) == "name_encoder_mismatch"
    )


def test_evaluating_with_a_base_set_and_class_vectors_beats_the_examples_alone(engine):
    build(engine)
    named = evaluated(engine, base_set="mine", names="vectors.json")
    assert named.warnings == []
    assert named.rows[1].name == "none"
    assert named.rows[1].difference.mean < -2

    bare = evaluated(engine)
    assert "names were not used" in bare.warnings[0]
    assert bare.rows[1].difference.mean == 0


def test_evaluating_on_the_base_sets_own_classes_is_flagged(engine):
    build(engine)
    answer = evaluated(engine, data="base.npz", base_set="mine", names="vectors.json", experiment="alone")
    assert "The base set also has 'base00'" in answer.warnings[0]


def test_jobs_read_nothing_outside_the_data_folder(engine, folder):
    outside = folder.parent / "outside.png"
    Image.new("RGB", (8, 8)).save(outside)
    (folder / "photos/fox").mkdir(parents=True)
    (folder / "photos/fox/link.png").symlink_to(outside)
    for fields in ({"data": "../outside.png"}, {"names": str(outside)}, {"data": "photos"}):
        assert code_of(build, engine, **fields) == "outside_datasets"
        assert code_of(evaluated, engine, **fields) == "outside_datasets"


def test_a_base_set_from_images_remembers_its_backbone(engine, folder):
    for name, colour in {"base01": "red", "base02": "blue"}.items():
        (folder / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(folder / "photos" / name / "a.PNG")
    (folder / "photos/base03").mkdir()
    built = build(engine, data="photos", backbone="dinov2-small")
    assert (built.backbone, built.examples, built.warnings) == (
        "dinov2-small",
        2,
        ["Left out 'base03': no images."],
    )
    assert resolve_space(engine, SHARED, None, "mine").backbone == BUILT_IN["dinov2-small"]
    assert code_of(resolve_space, engine, SHARED, "siglip2-base", "mine") == "space_mismatch"

    (folder / "photos/base02/cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(InvalidInput, match=r"base02/cut\.jpg"):
        build(engine, data="photos", backbone="dinov2-small")


def test_a_features_only_base_set_refuses_a_folder_and_features_refuse_views(engine, folder):
    build(engine)
    assert code_of(evaluated, engine, data=".", base_set="mine") == "features_required"
    with pytest.raises(InvalidInput, match="crops of images"):
        evaluated(engine, views=2)


@pytest.mark.parametrize(
    "fields", [{"ways": 50, "count": 10**4}, {"shots": 10**6}, {"ways": 500, "episodes": 10**5}]
)
def test_an_evaluation_past_a_limit_is_refused_before_any_work(fields):
    assert code_of(EvaluateRequest, data="a.npz", **fields) == "limit_exceeded"
