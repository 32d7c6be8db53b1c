"""SigLIP 2's text tower: sentences to vectors in the space of its image features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from torch.nn import functional

from models.backbones.checkpoint import DEPTH, SIGLIP_BLOCKS, Checkpoint
from models.backbones.devices import Compute
from models.backbones.layers import Block, LayerNorm, Linear
from models.backbones.records import SIGLIP2_BASE
from models.backbones.weights import fetch, tower_weights
from models.vectors import unit

# On CIFAR-FS's validation classes the pair names 86.0% of images, and the first alone 83.6%.
TEMPLATES = ("a photo of a {}.", "{}")

_PREFIX = "text_model."


class TextTower:
    def __init__(self, compute: Compute, local_models: Path | None = None) -> None:
        tower = SIGLIP2_BASE
        self._compute = compute
        self._weights = tower_weights(tower, local_models)
        vocabulary = fetch(
            tower.source, "tokenizer.model", revision=tower.revision, local_models=local_models
        )
        self._tokenizer = SentencePieceProcessor(model_file=str(vocabulary))
        checkpoint = Checkpoint(self._weights, _PREFIX, compute)
        self._positions = checkpoint["embeddings.position_embedding.weight"].clone()
        self._blocks = [Block(checkpoint.block(SIGLIP_BLOCKS, index), compute) for index in range(DEPTH)]
        self._norm = LayerNorm(*checkpoint.affine("final_layer_norm"), compute)
        self._head = Linear(*checkpoint.affine("head"), compute)

    def __call__(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """(n, 768) unit vectors of class names, each averaged over `TEMPLATES`."""
        vectors = self.encode([template.format(phrase) for phrase in phrases for template in TEMPLATES])
        return unit(vectors.reshape(len(phrases), len(TEMPLATES), -1).sum(axis=1))

    @torch.inference_mode()
    def encode(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """(n, 768) unit vectors. Only the first 63 tokens of a sentence count."""
        # The token table is 786 MB. Mapping it anew for each call keeps all but these rows out of memory.
        checkpoint = Checkpoint(self._weights, _PREFIX, self._compute)
        tokens = torch.tensor([self._tokens(sentence) for sentence in sentences])
        x = checkpoint.placed(checkpoint["embeddings.token_embedding.weight"][tokens] + self._positions)
        for block in self._blocks[:-1]:
            x = block(x)
        vectors = self._head(self._norm(self._blocks[-1](x, keep=slice(-1, None))))[:, 0]
        return functional.normalize(vectors.float(), dim=-1).cpu().numpy()

    def _tokens(self, sentence: str) -> list[int]:
        """Padded to the full length, as in training: the output is taken from the last position."""
        length = len(self._positions)
        tokens = [*self._tokenizer.encode(sentence)[: length - 1], self._tokenizer.eos_id()]
        return tokens + [self._tokenizer.pad_id()] * (length - len(tokens))
