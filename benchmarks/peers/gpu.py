"""The engine on a GPU, beside bf16 transformers with Pillow, and beside the bare backbone.

python -m benchmarks.peers.gpu
"""

import base64
import time
from contextlib import closing

import numpy as np
import torch

from benchmarks.peers.assembled import Service
from benchmarks.peers.cases import classes, images
from models.backbones.encoder import Encoder, TowerEncoder
from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE
from workers.engine.engine import Engine
from workers.schemas.episodes import EpisodeRequest
from workers.settings import Settings
from workers.tasks import episodes
from workers.tasks.context import Context
from workers.uploads import Upload

SIZE = (640, 480)


def embed(engine, items):
    with closing(Upload()) as upload:
        digests = [upload.add(base64.b64decode(item["image"])) for item in items]
        began = time.perf_counter()
        embedded = engine.embed(BUILT_IN[DEFAULT_BACKBONE], digests, upload.read)
        return embedded.features, time.perf_counter() - began


def our_episode(engine, body):
    with closing(Upload()) as upload:
        request = EpisodeRequest.model_validate(body, context=upload)
        episodes.classify(Context(engine=engine, read_image=upload.read), request)


def episode_seconds(solvers, rounds):
    seconds = np.zeros((1 + rounds, len(solvers)))
    for at in np.ndindex(seconds.shape):
        body = {"classes": classes(5, 5, SIZE), "queries": images(75, SIZE)}
        began = time.perf_counter()
        solvers[at[1]](body)
        seconds[at] = time.perf_counter() - began
    return np.median(seconds[1:], axis=0)


def bare_rate(engine, batches):
    backbone, compute, size = BUILT_IN[DEFAULT_BACKBONE], engine.compute, engine.batcher.batch_size
    encoder = Encoder(backbone, [TowerEncoder(tower, compute) for tower in backbone.parts], compute)
    pixels = torch.zeros(size, backbone.size, backbone.size, 3, dtype=torch.uint8, device=compute.device)
    with torch.inference_mode():
        encoder.forward(pixels).cpu()
        began = time.perf_counter()
        torch.cat([encoder.forward(pixels) for _ in range(batches)]).cpu()
    return size * batches / (time.perf_counter() - began)


def main(device="cuda", rounds=7, batches=80):
    baseline = Service("bf16", tuned=False, device=device)
    with (
        closing(Engine(Settings(device=device))) as engine,
        closing(Engine(Settings(device="cpu", precision="fp32"))) as exact,
    ):
        items = images(6, SIZE)
        cosines = (embed(engine, items)[0] * embed(exact, items)[0]).sum(1)
        print(f"Lowest cosine to CPU fp32: {cosines.min():.4f}")
        ours, theirs = episode_seconds(
            [lambda b: our_episode(engine, b), lambda b: baseline.answer_all([b])], rounds
        )
        print(f"Cold episode: {1000 * ours:.0f} ms against {1000 * theirs:.0f} ms, {theirs / ours:.2f}x")
        count = batches * engine.batcher.batch_size
        rate, bare = count / embed(engine, images(count, SIZE))[1], bare_rate(engine, batches)
        print(f"Sustained: {rate:.0f} images a second, {rate / bare:.0%} of the bare backbone's {bare:.0f}")


if __name__ == "__main__":
    main()
