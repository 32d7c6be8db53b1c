"""The training loop of both objectives: steps, validation, checkpoints and resuming."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

import torch
from numpy.random import SeedSequence
from torch import Tensor

from models.backbones.devices import Compute
from models.backbones.networks.trunk import channels_last, initialise, to_images
from models.errors import InvalidInput
from models.evaluation.report import interval
from models.training.checkpoints import Epoch, RunState
from models.training.data.feed import Feed
from models.training.data.images import ImageSet
from models.training.objectives.base import Objective
from models.training.objectives.pretrain import Pretraining
from models.training.objectives.protonet import ProtoNet
from models.training.recipes.schema import MetaTrainRecipe, PretrainRecipe, Recipe
from models.training.validation import held_out_episodes, validate

REPORT_EVERY_S = 1.0
OnProgress = Callable[[int, int, list[Epoch]], None]
"""Takes the steps done, the steps in all and the finished epochs. It may raise to stop the run."""


class Trainer:
    """One run of a recipe. Its result depends on the recipe and the images, not on interruptions."""

    def __init__(
        self,
        recipe: PretrainRecipe | MetaTrainRecipe,
        train: ImageSet,
        val: ImageSet,
        compute: Compute,
        *,
        start_from: dict[str, Tensor] | None = None,
    ) -> None:
        """Build the networks. `start_from` holds the weights of a trunk to go on training."""
        self.recipe, self.device = recipe, compute.device
        self.objective: Objective[Recipe] = (
            Pretraining(recipe, train, compute.dtype)
            if isinstance(recipe, PretrainRecipe)
            else ProtoNet(recipe, train, compute.dtype)
        )
        initialise(self.objective, torch.Generator().manual_seed(recipe.seed))
        if start_from is not None:
            self.objective.trunk.load_state_dict(start_from)
        channels_last(self.objective).to(self.device)
        if self.device.type == "cuda" and recipe.compile:
            # A worker's earlier runs would hold their graphs' memory and use up the limit on recompiling.
            torch.compiler.reset()
            self.objective.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
        self.train_feed, self.val_feed = Feed.fitting(train, self.device), Feed.fitting(val, self.device)
        self._episodes = held_out_episodes(val, recipe.validation_shots, recipe.validation_episodes)
        self._schedules = self.objective.optimizers()
        self._generator = torch.Generator(self.device)
        self.state = RunState(self.objective, [optimizer for optimizer, _ in self._schedules])

    def run(self, checkpoint: Path, on_progress: OnProgress) -> list[Epoch]:
        """Train to the end, from `checkpoint` if it exists, and leave the best epoch's weights in place."""
        state, objective = self.state, self.objective
        if checkpoint.exists():
            state.load(checkpoint, self.device)
        on_progress(state.step, objective.total_steps, state.history)
        saved_at = reported_at = time.monotonic()
        started_at = saved_at - state.seconds
        all_rows = map(objective.rows, range(state.step, objective.total_steps))
        with self.tuned_device():
            for pixels, labels in self.train_feed.batches(all_rows):
                self.step(pixels, labels)
                epoch_ended = state.step % objective.steps_per_epoch == 0
                save_due = time.monotonic() - saved_at >= self.recipe.checkpoint_every_s
                if not (epoch_ended or save_due or time.monotonic() - reported_at >= REPORT_EVERY_S):
                    continue
                # Only here does the host wait for the device.
                self._refuse_divergence(state.sums.values())
                if epoch_ended:
                    self._end_epoch(started_at)
                if save_due or state.step == objective.total_steps:
                    state.seconds = time.monotonic() - started_at
                    self._refuse_divergence(state.tensors().values())
                    state.save(checkpoint)
                    saved_at = time.monotonic()
                on_progress(state.step, objective.total_steps, state.history)
                reported_at = time.monotonic()
        objective.load_state_dict(state.best)
        objective.eval()
        return state.history

    def step(self, pixels: Tensor, labels: Tensor) -> None:
        """Take one optimiser step on the images of `objective.rows(state.step)`."""
        state = self.state
        # Hashed, because a CPU generator keeps only the low 32 bits of its seed.
        self._generator.manual_seed(int(SeedSequence([self.recipe.seed, state.step]).generate_state(1)[0]))
        if self.device.type == "cuda":
            torch.compiler.cudagraph_mark_step_begin()
        loss, metrics = self.objective.step(to_images(pixels), labels, state.step, self._generator)
        loss.backward()
        for optimizer, rate in self._schedules:
            optimizer.param_groups[0]["lr"] = rate(state.step)
            optimizer.step()
            optimizer.zero_grad()
        for name, value in metrics.items():
            state.sums[name] = value.detach() + state.sums.get(name, 0)
        state.step += 1

    def _end_epoch(self, started_at: float) -> None:
        state, steps = self.state, self.objective.steps_per_epoch
        self._refuse_divergence(self.objective.state_dict().values())
        accuracy = interval(validate(self.objective, self.train_feed, self.val_feed, self._episodes))
        self.objective.train()
        if all(accuracy.mean > epoch["val_accuracy"] for epoch in state.history):
            state.best = {name: value.clone() for name, value in self.objective.state_dict().items()}
        state.history.append(
            {"epoch": len(state.history) + 1, "seconds": time.monotonic() - started_at}
            | {name: state.sums[name].item() / steps for name in sorted(state.sums)}
            | {"val_accuracy": accuracy.mean, "val_half_width": accuracy.half_width or 0}
        )
        state.sums = {}

    def _refuse_divergence(self, tensors: Iterable[Tensor]) -> None:
        flags = [tensor.isfinite().all().to(self.device) for tensor in tensors]
        if not torch.stack(flags).all():
            raise InvalidInput(
                f"Training diverged: the loss or a weight was NaN or infinite by step {self.state.step}. "
                "The last good checkpoint is kept. Lower `learning_rate` or lengthen `warmup`.",
                code="training_diverged",
            )

    def tuned_device(self) -> ExitStack:
        """Make the GPU current, and let cuDNN time its kernels, for as long as the result is open."""
        stack = ExitStack()
        if self.device.type == "cuda":
            stack.enter_context(torch.cuda.device(self.device))
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, benchmark=True))
        return stack


def best_epoch(history: list[Epoch]) -> Epoch:
    """Return the epoch whose weights a run keeps: the first with the highest validation accuracy."""
    return max(history, key=lambda epoch: epoch["val_accuracy"])
