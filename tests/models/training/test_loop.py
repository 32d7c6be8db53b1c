import numpy as np
import pytest
import safetensors.torch
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from models.backbones.networks.trunk import to_images
from models.errors import Cancelled, InvalidInput
from models.training.loop import best_epoch
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe
from models.training.validation import held_out_episodes, validate

SHORT = {"epochs": 2, "steps_per_epoch": 3, "validation_episodes": 10, "checkpoint_every_s": 0}
BUSY = SHORT | {"dropout": 0.1, "min_area": 0.5, "shift": 0.1, "colour_jitter": 0.2}
EVERYTHING = {
    "pretrain": PretrainRecipe(**BUSY, batch_size=16, mixup_share=0.5, rotation=True, head="cosine"),
    "meta_train": MetaTrainRecipe(
        **BUSY,
        episodes_per_step=2,
        ways=3,
        queries=2,
        augmenters=["insta-crop", "insta-rotation", "insta-colour", "insta-cutmix"],
        mode="shot+query",
        task_rotation=True,
        pooling="flatten",
    ),
}
every_feature = pytest.mark.parametrize("recipe", EVERYTHING.values(), ids=EVERYTHING)


def ignore(*progress):
    pass


def first_batch(trainer):
    pixels, labels = next(trainer.train_feed.batches([trainer.objective.rows(0)]))
    return to_images(pixels), labels


def test_instacrop_keeps_the_labelled_region_holds_its_band_and_beats_the_blind_control(
    trainer_for, corner_task, tmp_path
):
    unseen, patches = corner_task(2, 12, 10)
    kept, last = {}, {}
    for name in ("insta-crop", "blind-crop"):
        recipe = MetaTrainRecipe(
            augmenters=[name],
            crop_band=[2.3, 2.8],
            epochs=4,
            steps_per_epoch=50,
            episodes_per_step=2,
            validation_episodes=10,
        )
        trainer = trainer_for(recipe)
        history = trainer.run(tmp_path / name, ignore)
        assert all(2.3 < epoch[f"entropy/{name}"] < 2.8 for epoch in history[1:])
        last[name] = history[-1]

        trainer.state.load(tmp_path / name, trainer.device)  # the last epoch's policy, not the best's
        crops = trainer.objective.chain.augmenters[name]
        # The whole image, which comes last, always holds the patch. Any other crop holds one corner of four.
        boxes = crops.boxes[:-1]
        chances = crops.log_probs(to_images(torch.tensor(unseen.pixels)))[:, :-1].softmax(1)
        holds = ((boxes[:, :2] - patches[:, None]).abs() < boxes[:, 2:]).all(2)
        kept[name] = (chances * holds).sum(1).mean().item()
    assert kept["insta-crop"] > 0.6
    assert kept["blind-crop"] < 0.35
    assert last["insta-crop"]["train_accuracy"] > last["blind-crop"]["train_accuracy"] + 8


def test_pretraining_learns_features_for_unseen_classes_and_keeps_its_best_epoch(trainer_for, tmp_path):
    trainer = trainer_for(PretrainRecipe(epochs=5, batch_size=32, validation_episodes=50, mixup_share=0.25))
    feeds = trainer.train_feed, trainer.val_feed
    episodes = held_out_episodes(trainer.val_feed.images, 1, 50)
    untrained = validate(trainer.objective, *feeds, episodes).mean()
    trainer.objective.train()
    history = trainer.run(tmp_path / "checkpoint", ignore)
    trained = validate(trainer.objective, *feeds, episodes).mean()
    assert trained == pytest.approx(best_epoch(history)["val_accuracy"])
    assert trained > untrained + 30


@every_feature
def test_a_run_stopped_mid_epoch_and_at_an_epochs_end_reaches_the_same_weights(recipe, trainer_for, tmp_path):
    unbroken = trainer_for(recipe).run(tmp_path / "unbroken", ignore)
    steps_seen = []
    for stop in (2, 3, 5):

        def stop_there(step, steps, history, stop=stop):
            steps_seen.append(step)
            if step == stop:
                raise Cancelled("stop")

        with pytest.raises(Cancelled):
            trainer_for(recipe).run(tmp_path / "broken", stop_there)
    resumed = trainer_for(recipe).run(tmp_path / "broken", ignore)

    assert steps_seen == [0, 1, 2, 2, 3, 3, 4, 5]
    assert [row | {"seconds": 0} for row in resumed] == [row | {"seconds": 0} for row in unbroken]
    expected, found = (safetensors.torch.load_file(tmp_path / name) for name in ("unbroken", "broken"))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_the_seed_changes_the_run_and_the_global_generator_does_not(trainer_for, tmp_path):
    losses = []
    for run, seed in enumerate((0, 0, 1)):
        torch.rand(run + 1)
        recipe = PretrainRecipe(**BUSY | {"epochs": 1}, batch_size=8, seed=seed)
        losses.append(trainer_for(recipe).run(tmp_path / str(run), ignore)[0]["loss"])
    assert losses[0] == losses[1] != losses[2]


def test_a_nan_fails_the_run_and_leaves_the_last_good_checkpoint(trainer_for, tmp_path):
    trainer, saved = trainer_for(EVERYTHING["pretrain"]), []

    def poison(step, steps, history):
        if step == 2:
            saved.append((tmp_path / "checkpoint").read_bytes())
            trainer.objective.classifier.weight.data[0, 0] = torch.nan

    with pytest.raises(InvalidInput, match="learning_rate") as failure:
        trainer.run(tmp_path / "checkpoint", poison)
    assert failure.value.code == "training_diverged"
    assert [(tmp_path / "checkpoint").read_bytes()] == saved


def test_a_damaged_checkpoint_is_reported(trainer_for, tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"half a file")
    with pytest.raises(InvalidInput, match="checkpoint is damaged"):
        trainer_for(EVERYTHING["pretrain"]).run(tmp_path / "checkpoint", ignore)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.overloadpacket.__name__)
        return func(*args, **(kwargs or {}))


@every_feature
def test_a_step_reads_nothing_back_and_has_no_loop_over_images(recipe, trainer_for, generator):
    counts = []
    for scale in (1, 2):
        sized = {"batch_size": 8 * scale} if recipe.kind == "pretrain" else {"episodes_per_step": 2 * scale}
        trainer = trainer_for(recipe.model_copy(update=sized))
        batch = first_batch(trainer)
        with Operations() as seen:
            trainer.objective.step(*batch, 0, generator)[0].backward()
        assert "convolution_backward" in seen.names
        assert not {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh"} & set(seen.names)
        counts.append(len(seen.names))
    assert counts[0] == counts[1]


@every_feature
def test_the_compiled_part_is_one_graph_for_the_whole_run(recipe, trainer_for, tmp_path):
    graphs = []
    trainer = trainer_for(recipe)
    trainer.objective.compile(
        backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True, dynamic=False
    )
    trainer.run(tmp_path / "checkpoint", ignore)
    assert len(graphs) == 1


@pytest.mark.parametrize(
    ("mode", "originals", "copies"), [("query", 2, 0), ("support+query", 0, 2), ("shot+query", 2, 2)]
)
def test_the_mode_decides_what_becomes_of_the_support(mode, originals, copies, trainer_for, generator):
    trainer = trainer_for(MetaTrainRecipe(shots=2, mode=mode, augmenters=["random-crop", "cutmix"]))
    images, _ = first_batch(trainer)
    support, queries = trainer.objective.split(images, generator)
    by_class = images.unflatten(0, (40, 8))
    unchanged = (support.unflatten(0, (40, -1, 1)) == by_class[:, None, :2]).flatten(3).all(3).any(2)
    assert unchanged.tolist() == [[True] * originals + [False] * copies] * 40
    assert torch.equal(queries, by_class[:, 2:].flatten(0, 1))


def test_task_rotation_turns_a_quarter_of_the_classes_whole(trainer_for, generator):
    objective = trainer_for(MetaTrainRecipe(task_rotation=True)).objective
    images = torch.arange(4.0).view(1, 1, 2, 2).expand(2000 * 7, -1, -1, -1)
    support, queries = objective.split(images, generator)
    assert torch.equal(queries, support.repeat_interleave(6, 0))
    shares = support[:, 0, 0, 0].long().bincount() / 2000
    assert shares.tolist() == pytest.approx([0.75, 1 / 12, 1 / 12, 1 / 12], abs=0.03)


def test_an_episode_has_distinct_classes_and_images_and_no_two_steps_repeat(trainer_for):
    trainer = trainer_for(MetaTrainRecipe(shots=2))
    rows = np.stack([trainer.objective.rows(step) for step in range(40)])
    labels = trainer.train_feed.images.labels[rows].reshape(-1, 5, 8)
    assert (labels == labels[..., :1]).all()
    assert {len(set(episode)) for episode in labels[..., 0]} == {5}
    assert {len(set(episode)) for episode in rows.reshape(-1, 40)} == {40}
    assert len(np.unique(rows, axis=0)) == 40


def test_a_pretraining_pass_shows_each_image_once_in_a_new_order(trainer_for):
    objective = trainer_for(PretrainRecipe(batch_size=90)).objective
    first, second = np.concatenate([objective.rows(step) for step in range(8)]).reshape(2, 360)
    assert sorted(first) == sorted(second) == list(range(360))
    assert (first != second).any()
