import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from models.errors import InvalidInput
from models.training.augmenters.insta_crop import InstaCrop
from models.training.objectives.base import learning_rate
from models.training.recipes.choices import candidate_count
from models.training.recipes.reading import read_recipe
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe


@pytest.mark.parametrize("kind", [PretrainRecipe, MetaTrainRecipe])
def test_every_shipped_recipe_is_valid_and_survives_being_stored(kind):
    assert "conv4" in kind.presets()
    for name in kind.presets():
        recipe = read_recipe(kind, name)
        assert kind.model_validate_json(recipe.model_dump_json()) == recipe


def test_a_recipe_file_builds_on_presets_and_changes_come_last(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfpreset = "wrn"\r\nepochs = 3\r\nseed = 1\r\n')
    recipe = read_recipe(PretrainRecipe, str(path), ["seed=7", "head=cosine"])
    assert (recipe.network, recipe.rotation, recipe.epochs) == ("wrn-28-10", True, 3)
    assert (recipe.seed, recipe.head) == (7, "cosine")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("epoks=3", "epoks"),
        ("epochs=0", "epochs"),
        ("learning_rate=nan", "learning_rate"),
        ("image_size=224", "image_size"),
        ("preset=nothing", "instaaug"),
        ("augmenters=['cutmix', 'insta-crop']", "only last"),
        ("augmenters=['insta-crop', 'insta-crop']", "twice"),
        ("mode=shot+query", "support"),
        ("augmenters=['blind-crop']\ncrop_band=[3.5, 3]", "low below high"),
        ("augmenters=['insta-cutmix']\ncutmix_band=[4.2, 5]", "cutmix_band"),
        ("augmenters=['insta-rotation']\nrotation_band=[2, 3]", "rotation_band"),
        ("episodes_per_step=250", "8192"),
        ("validation_shots=100\nvalidation_images=100", "validation_images"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(change, named):
    with pytest.raises(InvalidInput, match=named):
        read_recipe(MetaTrainRecipe, "conv4", [change])


def test_a_missing_or_malformed_recipe_file_is_explained(tmp_path):
    with pytest.raises(InvalidInput, match="one of conv4"):
        read_recipe(PretrainRecipe, str(tmp_path / "none.toml"))
    (tmp_path / "bad.toml").write_text("epochs: 3")
    with pytest.raises(InvalidInput, match="line 1"):
        read_recipe(PretrainRecipe, str(tmp_path / "bad.toml"))


def test_the_papers_band_is_refused_with_the_17_crops_of_its_code():
    with pytest.raises(ValidationError, match=r"cannot be reached.*2\.83"):
        MetaTrainRecipe(preset="instaaug", drop_border=True)


def test_the_band_of_an_unused_augmenter_does_not_matter():
    assert MetaTrainRecipe(augmenters=["cutmix"], drop_border=True).crop_band == [3.0, 3.5]


@pytest.mark.parametrize(
    ("size", "drop_border", "count"), [(32, True, 17), (32, False, 65), (64, False, 321), (84, True, 161)]
)
def test_the_policy_has_the_published_number_of_crops(size, drop_border, count):
    assert candidate_count(size, drop_border=drop_border) == count
    assert len(InstaCrop(size, drop_border=drop_border).boxes) == count


def test_the_papers_rate_drops_to_0_006_half_way():
    recipe = MetaTrainRecipe(preset="instaaug")
    rates = [learning_rate(recipe, step, 40_000) for step in (0, 19_999, 20_000, 39_999)]
    assert rates == pytest.approx([0.1, 0.1, 0.006, 0.006])


@settings(max_examples=50, derandomize=True)
@given(st.floats(0, 1), st.integers(1, 10_000), st.floats(0, 1, exclude_max=True))
def test_every_step_has_a_positive_rate_up_to_the_recipes(warmup, steps, where):
    rate = learning_rate(PretrainRecipe(warmup=warmup), math.floor(where * steps), steps)
    assert 0 < rate <= 0.1


@pytest.mark.parametrize("text", ["insta-crop,cutmix", "[insta-crop, cutmix]", '["insta-crop", "cutmix"]'])
def test_a_chain_of_augmenters_survives_the_shell(text):
    recipe = read_recipe(MetaTrainRecipe, "conv4", [f"augmenters={text}"])
    assert list(recipe.augmenters) == ["insta-crop", "cutmix"]
