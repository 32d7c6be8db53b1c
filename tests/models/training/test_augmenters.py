import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from models.backbones.networks.trunk import initialise
from models.training.augmenters import policy, transforms
from models.training.augmenters.chain import Chain, advantages
from models.training.augmenters.fixed import AugmentedBatch, CutMix, base_augment
from models.training.augmenters.insta_crop import BlindCrop, InstaCrop
from models.training.augmenters.insta_cutmix import InstaCutMix
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe

quick = settings(max_examples=20, deadline=None, derandomize=True)


def noise(generator, count, size=32):
    return transforms.uniform(generator, count, 3, size, size, low=-1)


def test_a_box_names_x_before_y_and_outside_is_grey():
    images = torch.full((1, 3, 32, 32), -1.0)
    images[..., :16, 16:] = 1
    top_right, beyond = (transforms.crop(images, torch.tensor([[x, -0.5, 0.4, 0.4]])) for x in (0.5, 3.0))
    assert top_right.min() == pytest.approx(1)
    assert not beyond.any()


def test_turns_agree_with_rot90(generator):
    images, turns = noise(generator, 4), torch.arange(4)
    expected = torch.stack([image.rot90(turn, (1, 2)) for turn, image in enumerate(images)])
    assert torch.equal(transforms.quarter_turn(images, turns), expected)
    torch.testing.assert_close(transforms.rotate(images, turns * math.pi / 2), expected, atol=1e-4, rtol=0)


def test_a_third_of_a_hue_turn_makes_red_green_and_shifts_of_zero_change_nothing():
    red = torch.tensor([1.0, -1, -1]).view(1, 3, 1, 1).repeat(3, 1, 1, 1)
    shifts = torch.tensor([[0, 0, 0], [2 * math.pi / 3, 0, 0], [0, 0, -0.5]])
    expected = torch.tensor([[1.0, -1, -1], [-1, 1, -1], [0, -1, -1]])
    torch.testing.assert_close(transforms.recolour(red, shifts).flatten(1), expected)


@quick
@given(st.integers(0, 2**31), st.floats(0.05, 1))
def test_random_boxes_lie_inside_the_image_and_keep_their_area(seed, min_area):
    boxes = transforms.random_boxes(torch.Generator().manual_seed(seed), 100, min_area)
    assert (boxes[:, :2].abs() + boxes[:, 2:]).max() <= 1 + 1e-5
    assert boxes[:, 2:].prod(1).min() >= min_area - 1e-5


def test_a_plain_shift_moves_whole_pixels_without_blur(generator):
    images = noise(generator, 20).sign()
    shifted = base_augment(images, PretrainRecipe(shift=0.125, flip=False), generator)
    torch.testing.assert_close(shifted, shifted.round(), atol=1e-4, rtol=0)
    assert not torch.allclose(shifted, images)


def test_beta_draws_follow_beta_2_2(generator):
    assert stats.kstest(transforms.beta22(generator, 5000), stats.beta(2, 2).cdf).pvalue > 0.01


def test_the_sampler_follows_the_distribution_whose_gradient_is_taken(generator):
    chances = torch.tensor([0.88, 0.06, 0.04, 0.02])
    choices, log_prob, entropy = policy.choose(chances.log().expand(20_000, -1), generator)
    assert (
        stats.chisquare(choices.bincount(), 20_000 * chances.double() / chances.double().sum()).pvalue > 0.01
    )
    assert torch.equal(log_prob, chances.log()[choices])
    assert entropy == pytest.approx(stats.entropy(chances), abs=1e-5)


def test_the_baseline_keeps_the_gradient_unbiased_and_cuts_its_variance(generator):
    log_probs, costs = torch.tensor([0.5, 0.3, 0.2]).log(), torch.tensor([0.0, 1.0, 3.0])
    exact = log_probs.exp() * (costs - log_probs.exp() @ costs)
    choices = policy.choose(log_probs.expand(20_000, 4, -1), generator)[0]
    losses = costs[choices] + transforms.uniform(generator, 20_000, 1, high=10)
    scores = torch.eye(3)[choices] - log_probs.exp()
    plain, ours = ((weights[..., None] * scores).mean(1) for weights in (losses, advantages(losses)))
    torch.testing.assert_close(ours.mean(0), exact, atol=0.01, rtol=0)
    assert ours.var(0).sum() < plain.var(0).sum() / 10


def test_each_unit_scores_the_crop_that_it_looks_at(generator):
    crops = InstaCrop(32).eval()
    initialise(crops, generator)
    images = noise(generator, 1).requires_grad_()
    top_right = int((crops.boxes[:, :2] == torch.tensor([0.875, -0.875])).all(1).nonzero())
    changed = images.detach().clone()
    changed[..., :4, -4:] += 1
    shift = (crops.log_probs(changed) - crops.log_probs(images))[0, :64]
    local = (shift - shift.median()).abs().view(8, 8)
    assert top_right == 7
    assert local[:3, -3:].max() > 1e-3 > 1e-5 > local[-3:, :3].max()


def test_the_blind_control_gives_every_image_the_same_distribution(generator):
    images = noise(generator, 3)
    blind, seeing = BlindCrop(32).log_probs(images), InstaCrop(32).log_probs(images)
    assert torch.equal(blind[0], blind[1])
    assert not torch.allclose(seeing[0], seeing[1])


@quick
@given(st.integers(0, 2**31), st.sampled_from([32, 45, 84]), st.sampled_from([CutMix, InstaCutMix]))
def test_a_mixed_images_label_shares_are_its_pixel_shares_from_one_episode(seed, size, mixer):
    shades = torch.arange(1.0, 9) / 8
    images = shades.view(8, 1, 1, 1).expand(-1, 3, size, size)
    mixed = mixer()(AugmentedBatch.start(images, 4), torch.Generator().manual_seed(seed))
    assert torch.equal(mixed.partner // 4, torch.arange(8) // 4)
    expected = shades.lerp(shades[mixed.partner], mixed.foreign)
    torch.testing.assert_close(mixed.images.mean((1, 2, 3)), expected, atol=1e-4, rtol=0)


def test_learned_cutmix_cuts_and_pastes_where_its_policy_says(generator):
    mixer = InstaCutMix()
    with torch.no_grad():
        mixer.head.bias[0, 0, 7] = mixer.head.bias[1, 7, 0] = 100  # give the top right, take at bottom left
    images = torch.zeros(16, 3, 32, 32)
    images[..., 0, -1] = 1
    mixed = mixer(AugmentedBatch.start(images, 16), generator)
    for image, foreign in zip(mixed.images, mixed.foreign, strict=True):
        side = round(32 * float(foreign) ** 0.5)
        assert image[0, 32 - side, side - 1] == pytest.approx(1, abs=1e-4)


def test_both_kinds_of_cutmix_replace_about_as_much(generator):
    batch = AugmentedBatch.start(torch.zeros(1000, 3, 32, 32), 2)
    with torch.no_grad():
        plain, learned = (mixer()(batch, generator).foreign.mean().item() for mixer in (CutMix, InstaCutMix))
    assert plain == pytest.approx(learned, abs=0.03)


def test_a_crop_answers_for_the_image_that_it_is_pasted_into_too(generator):
    chain, images = Chain(MetaTrainRecipe(augmenters=["insta-crop", "cutmix"])), noise(generator, 6)
    cropped = chain.augmenters["insta-crop"](
        AugmentedBatch.start(images, 6), torch.Generator().manual_seed(1)
    )
    mixed = chain(images, 6, torch.Generator().manual_seed(1))
    torch.testing.assert_close(mixed.log_prob, cropped.log_prob + cropped.log_prob[mixed.partner])


@pytest.mark.parametrize(
    ("entropies", "moves"),
    [
        ([2.0, 2.0, 2.0], 2),
        ([4.0, 4.0, 4.1], -2),
        ([1.0, 1.5, 2.0], 0),
        ([3.2, 3.3, 3.25], 0),
        ([2.0, 4.0, 2.0], 0),
        ([2.0] * 20, 5),
    ],
)
def test_lambda_moves_only_while_the_entropy_stays_out_of_its_band(entropies, moves):
    controller = policy.EntropyController([3, 3.5], MetaTrainRecipe(lambda_factor=1.2, lambda_moves=5))
    weights = [controller(torch.tensor(entropy))[0] for entropy in entropies]
    assert weights[-1] == pytest.approx(0.2 * 1.2**moves)


@pytest.mark.parametrize("name", ["insta-rotation", "insta-colour"])
def test_a_range_narrows_for_the_images_that_it_harms(name, generator):
    chain = Chain(MetaTrainRecipe(augmenters=[name]))
    initialise(chain, generator)
    images = noise(generator, 16)
    images[:8] = torch.tensor([1.0, -1, 0]).view(3, 1, 1) * transforms.unit_centres(32)
    optimizer = torch.optim.Adam(chain.parameters(), 0.01)
    for _ in range(40):
        batch = chain(images, 16, generator)
        losses = 10 * (batch.images - images).abs().mean((1, 2, 3)) * (torch.arange(16) < 8)
        optimizer.zero_grad()
        (losses.mean() + chain.policy_loss(batch, losses[None])[0]).backward()
        optimizer.step()
    widths = chain.augmenters[name].bounds(images).sum(1).prod(1)
    assert widths[:8].max() < widths[8:].min() / 2
