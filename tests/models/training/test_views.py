import numpy as np
import pytest
import torch

from models.training.augmenters.insta_crop import InstaCrop
from models.training.views import Views

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize("learned", [False, True])
def test_an_images_views_depend_on_no_other_image_and_start_with_itself(learned):
    crops = InstaCrop(32).eval() if learned else None
    if crops:
        crops.heads[0].bias.data += 10
    views = Views(4, crops)(PIXELS)
    assert np.array_equal(views[0], PIXELS)
    assert len(np.unique(views[:, 0], axis=0)) == 4
    assert np.array_equal(Views(3, crops)(PIXELS[[3, 1]]), views[:3, [3, 1]])


def test_learned_views_are_the_crops_that_the_policy_favours():
    crops = InstaCrop(32).eval()
    with torch.no_grad():
        crops.heads[0].bias[0, 3, 4] = 100  # three quarters of the side, just above and right of the centre
    pixels = np.zeros((1, 32, 32, 3), np.uint8)
    pixels[:, 1:27, 5:31] = 255
    assert (Views(3, crops)(pixels)[1:] == 255).all()
