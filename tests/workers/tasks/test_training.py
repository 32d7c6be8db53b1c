"""The training jobs, from folders to a served backbone."""

import base64
import json
import resource
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from models.backbones.trained import BASE_SET_FILE
from models.base_sets.base_set import BaseSet
from models.errors import Cancelled, Conflict, InvalidInput, NotFound, Unavailable
from models.training.data.listing import list_images
from models.training.recipes.schema import PretrainRecipe
from tests.servers import environment, fewsight
from workers.catalog import trained
from workers.catalog.backbones import find_backbone
from workers.engine.engine import Engine
from workers.schemas.episodes import EpisodeRequest
from workers.schemas.training import MetaTrainRequest, PretrainRequest
from workers.settings import SHARED, Settings
from workers.tasks import episodes, training
from workers.tasks.context import Context
from workers.uploads import Upload

COLOURS = {
    "train": ["red", "lime", "blue", "white", "black"],
    "val": ["yellow", "cyan", "magenta"],
}
QUICK = {"epochs": 2, "steps_per_epoch": 4, "validation_episodes": 10, "checkpoint_every_s": 0}
RECIPE = QUICK | {"batch_size": 16}


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    rng = np.random.default_rng(0)
    for part, colours in COLOURS.items():
        for colour in colours:
            (target := folder / "datasets" / "colours" / part / colour).mkdir(parents=True)
            for index in range(8):
                noise = Image.fromarray(rng.integers(0, 256, (20, 24, 3), dtype=np.uint8))
                Image.blend(Image.new("RGB", (24, 20), colour), noise, 0.3).save(target / f"{index}.png")
    (folder / "datasets" / "colours" / "train" / "red" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with closing(
        Engine(Settings(home=folder / "home", datasets=folder / "datasets", device="cpu"))
    ) as engine:
        yield Context(engine=engine, owner="alice")


@pytest.fixture(scope="module")
def settings(context):
    return context.engine.settings


@pytest.fixture(scope="module")
def pretrained(context):
    return pretrain(context, "first")


def pretrain(context, name, **fields):
    return training.train(
        context, PretrainRequest(**{"name": name, "data": "colours", "recipe": RECIPE} | fields)
    )


def classify(context, backbone, **options):
    def item(colour, index):
        path = context.engine.settings.datasets / "colours" / "val" / colour / f"{index}.png"
        return {"image": base64.b64encode(path.read_bytes()).decode()}

    body = {
        "classes": [
            {"name": colour, "examples": [item(colour, index) for index in range(2, 6)]}
            for colour in COLOURS["val"]
        ],
        "queries": [item(colour, 1) for colour in COLOURS["val"]],
        "backbone": backbone,
    }
    upload = Upload()
    request = EpisodeRequest.model_validate(body | options, context=upload)
    answer = episodes.classify(replace(context, read_image=upload.read), request)
    return [prediction["label"] for prediction in answer.model_dump()["predictions"]]


def stopping(context, at_step, action):
    def report(update):
        if update.metrics.get("step") == at_step:
            action()

    return replace(context, report=report)


def weights_of(settings, name, owner="alice"):
    return trained.find_trained(settings, name, owner).record.sha256


@pytest.mark.parametrize("method", ["none", "stda"])
def test_a_trained_backbone_is_served_at_once(context, pretrained, method):
    assert classify(context, pretrained.backbone, method=method) == COLOURS["val"]


def test_the_base_set_holds_the_features_that_serving_gives(context, settings, pretrained):
    backbone = find_backbone(context.engine.settings, "first", "alice")
    base = BaseSet.load(Path(backbone.parts[0].source, BASE_SET_FILE))
    files = sorted((settings.datasets / "colours" / "train" / "black").iterdir())
    served = context.engine.embed(backbone, [*map(str, range(8))], lambda key: files[int(key)].read_bytes())
    assert (base.space, base.class_names) == (pretrained.space, tuple(sorted(COLOURS["train"])))
    np.testing.assert_allclose(base.features[:8], served.features, atol=0.005)


def test_the_result_lists_skipped_images_and_the_cards_recipe_repeats_the_run(settings, pretrained):
    assert [image.path for image in pretrained.skipped] == ["train/red/cut.jpg"]
    assert (pretrained.train_images, pretrained.files) == (40, ["model-card.md", "curves.png"])
    card = trained.report_file(settings, "first", "alice", "model-card.md").read_text(encoding="utf-8")
    assert PretrainRecipe(**tomllib.loads(card.split("```")[1].removeprefix("toml"))) == PretrainRecipe(
        **RECIPE
    )
    assert not list((settings.home / "training" / "alice").glob("first*"))


def test_a_backbone_and_its_files_belong_to_their_owner(context, settings, pretrained):
    assert "first" in trained.trained_backbones(settings, "alice")
    assert "first" not in trained.trained_backbones(settings, "bob")
    with pytest.raises(InvalidInput, match="no trained backbone 'first'"):
        pretrain(replace(context, owner="bob"), "second", start_from="first")
    for owner, file in (("bob", "curves.png"), ("alice", "model.safetensors"), ("alice", "crops.png")):
        with pytest.raises(NotFound):
            trained.report_file(settings, "first", owner, file)


def test_meta_training_goes_on_from_a_backbone_and_reports_what_its_crops_learned(
    context, settings, pretrained
):
    recipe = QUICK | {"augmenters": ["insta-crop"], "episodes_per_step": 1, "learning_rate": 1e-9}
    updates, figures = [], {}

    def report(update):
        updates.append(json.loads(json.dumps(vars(update))))
        drawn = settings.folder("training", "alice").glob("meta.*/*.png")
        figures[update.metrics.get("step")] = {path.name for path in drawn}

    result = training.train(
        replace(context, report=report),
        MetaTrainRequest(name="meta", data="colours", start_from="first", recipe=recipe),
    )
    parent, child = (
        training.read_weights(trained.find_trained(settings, name, "alice"), "trunk")["stages.0.0.weight"]
        for name in ("first", "meta")
    )
    np.testing.assert_allclose(child, parent, atol=1e-6)
    live = [len(update["metrics"]["history"]) for update in updates if update["stage"] == "training"]
    assert live == [0, 0, 0, 0, 1, 1, 1, 1, 2]
    assert (figures[3], figures[4]) == (set(), {"curves.png", "crops.png"})
    assert Image.open(trained.report_file(settings, "meta", "alice", "crops.png")).width > 500
    log = EventAccumulator(str(settings.folder("backbones", "alice") / "meta" / "tensorboard")).Reload()
    for metric in ("val_accuracy", "entropy/insta-crop", "lambda/insta-crop"):
        logged = [event.value for event in log.Scalars(metric)]
        assert logged == pytest.approx([epoch[metric] for epoch in result.history])
    assert classify(context, "meta", method="none", views=3, view_kind="learned") == COLOURS["val"]
    with pytest.raises(InvalidInput, match="no learned crops"):
        classify(context, "first", views=3, view_kind="learned")


def test_a_name_is_never_reused_but_the_same_job_gets_its_result_again(context, pretrained):
    assert pretrain(context, "first") == pretrained
    for name in ("first", "dinov2-small"):
        with pytest.raises(Conflict, match="already a backbone"):
            pretrain(context, name, recipe=RECIPE | {"seed": 1})


def test_two_jobs_cannot_train_one_name_and_a_cancelled_one_registers_nothing(context, settings):
    def compete_then_cancel():
        with pytest.raises(Conflict, match="is being trained"):
            pretrain(context, "wanted")
        raise Cancelled("The job was cancelled.")

    with pytest.raises(Cancelled):
        pretrain(stopping(context, 1, compete_then_cancel), "wanted")
    assert trained.find_trained(settings, "wanted", "alice") is None
    runs = settings.folder("training", "alice")
    assert len(list(runs.glob("wanted.*"))) == 1
    pretrain(context, "wanted", recipe=RECIPE | {"epochs": 1})
    assert not list(runs.glob("wanted.*"))


def test_a_full_disk_fails_the_job_and_the_next_goes_on_from_its_checkpoint(context, settings, pretrained):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))  # noqa: E731
    try:
        with pytest.raises(Unavailable, match="no room left") as failure:
            pretrain(stopping(context, 5, fill), "full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert failure.value.code == "disk_full"
    pretrain(stopping(context, 4, lambda: pytest.fail("It started again.")), "full")
    assert weights_of(settings, "full") == weights_of(settings, "first")


DIE_AT_FIRST_LINE = """
import os, signal
from service.cli import console, main

warn = console.warn
console.warn = lambda line: (warn(line), os.kill(os.getpid(), signal.SIGKILL))
main.main()
"""


def test_a_killed_command_resumes_to_the_weights_of_an_unbroken_run(context, settings):
    recipe, data = RECIPE | {"epochs": 8}, settings.datasets / "colours"
    command = ["pretrain", "killed", data, "--recipe", settings.home.parent / "recipe.toml", "--json"]
    command[4].write_text("\n".join(f"{name} = {value}" for name, value in recipe.items()))
    env = environment(settings.home, device="cpu")
    killed = subprocess.run([sys.executable, "-c", DIE_AT_FIRST_LINE, *command], env=env, capture_output=True)
    first_epoch = killed.stderr.decode().splitlines()[-1]
    assert (killed.returncode, first_epoch[:8]) == (-signal.SIGKILL, "epoch 1 ")
    assert trained.find_trained(settings, "killed", SHARED) is None

    resumed = fewsight(*command, home=settings.home, device="cpu")
    assert first_epoch in resumed.stderr  # with the first attempt's own time
    assert "Skipped train/red/cut.jpg" in resumed.stderr
    assert len(json.loads(resumed.stdout)["history"]) == 8
    request = PretrainRequest(name="unbroken", data=".", recipe=recipe)
    training.train_backbone(context, request, list_images(data, None))
    assert weights_of(settings, "killed") == weights_of(settings, "unbroken")


def test_paths_that_leave_the_data_folder_are_refused(context, settings, tmp_path):
    shutil.copytree(settings.datasets / "colours", tmp_path / "elsewhere")
    shutil.copytree(settings.datasets / "colours", settings.datasets / "linked")
    (settings.datasets / "linked/val/cyan/link.png").symlink_to(tmp_path / "elsewhere/val/cyan/0.png")
    for fields, named in (
        ({"data": str(tmp_path / "elsewhere")}, "elsewhere"),
        ({"data": "../home"}, "../home"),
        ({"split": "../split.json"}, "split.json"),
        ({"data": "linked"}, "linked/val/cyan/link.png"),
    ):
        with pytest.raises(InvalidInput, match=f"{named}' leads outside"):
            pretrain(context, "outside", **fields)
    for data in ("absent", "nul\0", "x" * 1000):
        with pytest.raises(InvalidInput, match="There is no"):
            pretrain(context, "outside", data=data)


def test_starting_from_another_network_is_refused(context, pretrained):
    with pytest.raises(InvalidInput, match="is a conv4 network"):
        pretrain(context, "bigger", start_from="first", recipe=RECIPE | {"network": "resnet12"})


def test_damaged_files_are_reported_and_hide_no_other_backbone(context, settings, pretrained):
    folder = settings.folder("backbones", "carol")
    for name, file in (("weights", "model.safetensors"), ("record", "backbone.json")):
        shutil.copytree(settings.folder("backbones", "alice") / "first", folder / name)
        (folder / name / file).write_bytes(b"half")
        with pytest.raises(Unavailable, match=f"{file} of the trained backbone '{name}'"):
            classify(replace(context, owner="carol"), name)
    assert {"weights", "record"} & set(trained.trained_backbones(settings, "carol")) == {"weights"}
