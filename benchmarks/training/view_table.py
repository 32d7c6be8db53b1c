"""Tang and Agrawal's table of test-time views: learned and random crops of each query.

python -m benchmarks.training.view_table DATA [--shots 5] [--reduced]

The ProtoNet is the augmenter table's InstaCrop row, and is not trained again if that has run. Its logits are
linear in a query's features, so averaging the features of the views is the paper's sum of logits.
"""

import torch

from benchmarks.training.runs import EPISODES, Bench, meta_recipe, parser, print_header, print_row
from models.backbones.networks.trunk import to_images
from models.evaluation.report import interval
from models.training.loop import Trainer
from models.training.objectives.protonet import ProtoNet
from models.training.validation import held_out_episodes, nearest_mean
from models.training.views import Views

COUNTS = (2, 5, 10)
IMAGES_AT_ONCE = 64


@torch.no_grad()
def view_features(trainer: Trainer, protonet: ProtoNet, views: Views) -> torch.Tensor:
    """The features (views, n, d) of the validation images."""
    pixels, parts = trainer.val_feed.images.pixels, []
    for start in range(0, len(pixels), IMAGES_AT_ONCE):
        viewed = torch.from_numpy(views(pixels[start : start + IMAGES_AT_ONCE])).to(trainer.device)
        parts.append(protonet.embed(to_images(viewed.flatten(0, 1))).unflatten(0, (views.count, -1)))
    return torch.cat(parts, 1)


def main() -> None:
    options = parser(__doc__, "instaaug")
    options.add_argument("--shots", type=int, default=5)
    options.add_argument("--reduced", action="store_true", help="Conv-4 on 50 images a class, for a CPU")
    given = options.parse_args()
    recipe = meta_recipe(given, augmenters=["insta-crop"], shots=given.shots, validation_shots=given.shots)
    bench = Bench.open(given, recipe, reduced=given.reduced)
    trainer = bench.trained(recipe)
    protonet, episodes = trainer.objective, held_out_episodes(bench.val, given.shots, EPISODES)
    assert isinstance(protonet, ProtoNet)
    plain = view_features(trainer, protonet, Views(1))[0]
    alone = nearest_mean(plain, plain, episodes)
    print(
        f"{'REDUCED: ' if given.reduced else ''}{recipe.network}, 5-way {given.shots}-shot, "
        f"{EPISODES} episodes of the validation classes. One view: {interval(alone)}. Gains over that:\n"
    )
    print_header("Crops", *(f"{count} views" for count in COUNTS))
    for kind, crops in {"learned": protonet.chain.crops(), "random": None}.items():
        features = view_features(trainer, protonet, Views(max(COUNTS), crops))
        gains = (nearest_mean(plain, features[:count].mean(0), episodes) - alone for count in COUNTS)
        print_row(kind, *map(interval, gains))


if __name__ == "__main__":
    main()
