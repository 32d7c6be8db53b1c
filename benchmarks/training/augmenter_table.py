"""Tang and Agrawal's table of augmenters and modes, with the blind control and the learned chains.

python -m benchmarks.training.augmenter_table DATA [--shots 1 5 10] [--minutes 2 --query-only] [--reduced]

Each row is one ProtoNet, scored by its own head on the same episodes. The validation classes are the paper's
measure, but they also choose the epoch; the test classes choose nothing. Intervals cover the draw of
episodes, not that of the training seed: repeat with `--set seed=1` to see that.
"""

import argparse

import numpy as np

from benchmarks.training.runs import EPISODES, Bench, lasting, meta_recipe, parser, print_header, print_row
from models.evaluation.report import interval
from models.training.data.feed import Feed
from models.training.validation import held_out_episodes, validate

QUERY_ROWS: dict[str, dict[str, object]] = {
    "None": {"augmenters": []},
    "Random crop": {"augmenters": ["random-crop"]},
    "Blind control": {"augmenters": ["blind-crop"]},
    "InstaCrop": {"augmenters": ["insta-crop"]},
    "CutMix": {"augmenters": ["cutmix"]},
    "Learned CutMix": {"augmenters": ["insta-cutmix"]},
    "Learned colour, learned CutMix": {"augmenters": ["insta-colour", "insta-cutmix"]},
    "Mild InstaCrop, CutMix": {"augmenters": ["insta-crop", "cutmix"], "crop_band": [1.0, 1.5]},
    "Mild InstaCrop, learned CutMix": {"augmenters": ["insta-crop", "insta-cutmix"], "crop_band": [1.0, 1.5]},
}
OTHER_ROWS = {
    f"{title}, {mode}": QUERY_ROWS[title] | {"mode": mode}
    for mode in ("support+query", "shot+query")
    for title in ("Random crop", "InstaCrop")
}


def table(given: argparse.Namespace, bench: Bench, shots: int) -> None:
    rows = QUERY_ROWS if given.query_only else QUERY_ROWS | OTHER_ROWS
    held_out = [images for images in (bench.val, bench.test) if images.class_names]
    titles = [
        f"{part}{what}" for part in ("Validation", "Test")[: len(held_out)] for what in ("", " minus none")
    ]
    print_header("Augmenters", "Steps", "Last training accuracy", *titles)
    first = None
    for title, changes in rows.items():
        recipe = meta_recipe(given, **changes, shots=shots, validation_shots=shots)
        if given.minutes:
            recipe = lasting(recipe, given.minutes, bench.speed(recipe)[1])
        trainer = bench.trained(recipe)
        accuracies = np.stack(
            [
                validate(
                    trainer.objective,
                    trainer.train_feed,
                    Feed.fitting(images, trainer.device),
                    held_out_episodes(images, shots, EPISODES),
                )
                for images in held_out
            ]
        )
        first = accuracies if first is None else first
        print_row(
            title,
            trainer.state.step,
            f"{trainer.state.history[-1]['train_accuracy']:.1f}",
            *(
                interval(values)
                for pair in zip(accuracies, accuracies - first, strict=True)
                for values in pair
            ),
        )


def main() -> None:
    options = parser(__doc__, "instaaug")
    options.add_argument("--shots", type=int, nargs="+", default=[1])
    options.add_argument("--minutes", type=float, help="train each row for about this long")
    options.add_argument("--query-only", action="store_true", help="leave out the other modes")
    options.add_argument("--reduced", action="store_true", help="Conv-4 on 50 images a class, for a CPU")
    given = options.parse_args()
    recipe = meta_recipe(given)
    bench = Bench.open(given, recipe, reduced=given.reduced)
    for shots in given.shots:
        print(
            f"\n{'REDUCED: ' if given.reduced or given.minutes else ''}{recipe.network}, 5-way {shots}-shot, "
            f"{EPISODES} episodes, task rotation {'on' if recipe.task_rotation else 'off'}\n"
        )
        table(given, bench, shots)


if __name__ == "__main__":
    main()
