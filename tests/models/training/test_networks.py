import numpy as np
import pytest
import torch

from models.backbones.networks.trunk import Trunk, to_images, to_pixels


@pytest.mark.parametrize(
    ("network", "size", "shape", "millions"),
    [
        ("conv4", 32, (256, 2, 2), 0.4),
        ("resnet12", 32, (640, 2, 2), 12.4),
        ("resnet12", 84, (640, 5, 5), 12.4),
        ("wrn-28-10", 33, (640, 9, 9), 36.5),
    ],
)
def test_networks_have_their_published_shapes_and_sizes(network, size, shape, millions):
    trunk = Trunk(network, size).eval()
    with torch.no_grad():
        assert trunk(torch.zeros(1, 3, size, size)).shape == (1, *shape) == (1, *trunk.map_shapes[-1])
    assert round(sum(weight.numel() for weight in trunk.parameters()) / 1e6, 1) == millions


def test_manifold_mixup_blends_in_the_previous_image_at_its_stage(generator):
    trunk, images = Trunk("conv4", 32).eval(), torch.rand(3, 3, 32, 32, generator=generator)
    mix = torch.zeros(4, 3)
    mix[2, 1] = 0.25
    middle = torch.nn.Sequential(*trunk.stages[:2])(images)
    middle[1] = 0.75 * middle[1] + 0.25 * middle[0]
    torch.testing.assert_close(trunk(images, mix), torch.nn.Sequential(*trunk.stages[2:])(middle))


def test_masks_drop_the_rate_in_units_then_in_blocks_and_keep_the_mean(generator):
    masks = Trunk("conv4", 64).draw_masks(16, 0.1, generator)
    for mask in masks:
        assert (mask == 0).float().mean() == pytest.approx(0.1, abs=0.02)
        assert mask.mean() == pytest.approx(1, abs=1e-3)
    assert set((masks[-1] == 0).sum((2, 3)).unique().tolist()) == {0, 16}


def test_every_pixel_value_survives_the_trip_to_floats():
    pixels = torch.from_numpy(np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 16, 16, 3))
    assert torch.equal(to_pixels(to_images(pixels)), pixels)
