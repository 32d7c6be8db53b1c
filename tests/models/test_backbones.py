import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from models.backbones.devices import choose_compute
from models.backbones.encoder import Encoder, TowerEncoder
from models.backbones.records import BUILT_IN, DEFAULT_BACKBONE, DINOV2_SMALL, FAST, SIGLIP2_BASE
from models.backbones.timm_models import timm_record
from models.backbones.weights import WEIGHTS_FILE, tower_weights
from models.data.images import decode
from models.errors import Unavailable
from models.semantics.text import TextTower
from tests.photos import SUPPORT
from tests.servers import environment

PIXELS = torch.from_numpy(np.stack([decode(data, 224) for data in SUPPORT.values()]))
LEAST_COSINE = {"fp32": 0.99999, "bf16": 0.998, "auto": 0.99}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def reference(tower):
    from transformers import AutoModel

    return AutoModel.from_pretrained(tower.source, revision=tower.revision)


def normalised(tower):
    return ((PIXELS / 255 - torch.tensor(tower.mean)) / torch.tensor(tower.std)).permute(0, 3, 1, 2)


@pytest.mark.parametrize("tower", [SIGLIP2_BASE, DINOV2_SMALL], ids=lambda tower: tower.name)
def test_image_towers_match_transformers(tower):
    model = reference(tower)
    expected = normalize(getattr(model, "vision_model", model)(normalised(tower)).pooler_output)
    for precision, least in LEAST_COSINE.items():
        features = TowerEncoder(tower, choose_compute("cpu", precision))(PIXELS)
        assert (features * expected).sum(1).min() > least, precision


def test_the_default_precision_keeps_close_to_fp32_on_images_that_its_ranges_never_met(data):
    photos = [path.read_bytes() for path in sorted((data / "grocery").glob("*/00.jpg"))[::10]]
    with zipfile.ZipFile(data / "omniglot/images_background_small1.zip") as archive:
        drawings = [archive.read(name) for name in archive.namelist() if re.search(r"Latin/.*0_01.png", name)]
    assert photos and drawings
    for tower in (SIGLIP2_BASE, DINOV2_SMALL, FAST):
        pixels = torch.from_numpy(np.stack([decode(content, tower.size) for content in photos + drawings]))
        exact, quick = (TowerEncoder(tower, choose_compute("cpu", name))(pixels) for name in ("fp32", "auto"))
        assert (exact * quick).sum(1).mean() > 0.995, tower.name


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")
def test_cuda_graphs_match_the_cpu_for_every_batch_size():
    backbone, computes = BUILT_IN[DEFAULT_BACKBONE], (choose_compute("cpu", "fp32"), choose_compute("cuda"))
    cpu, cuda = (Encoder(backbone, [TowerEncoder(part, c) for part in backbone.parts], c) for c in computes)
    images = list(PIXELS.numpy())
    expected = cpu(images)
    for rows in (np.arange(count, 2 * count) % 3 for count in (3, 1, 20, 4, 3)):
        assert (cuda([images[row] for row in rows]) * expected[rows]).sum(1).min() > LEAST_COSINE["bf16"]


def test_text_tower_matches_transformers():
    from transformers import AutoTokenizer

    sentences = ["a photo of a fox.", "a photo of a 红狐, größer als 3 m.", "a very " * 50]
    tokenizer = AutoTokenizer.from_pretrained(SIGLIP2_BASE.source, revision=SIGLIP2_BASE.revision)
    tokens = tokenizer(sentences, padding="max_length", max_length=64, truncation=True, return_tensors="pt")
    expected = normalize(reference(SIGLIP2_BASE).text_model(tokens.input_ids).pooler_output).numpy()
    assert (TextTower(choose_compute("cpu", "fp32")).encode(sentences) * expected).sum(
        1
    ).min() > LEAST_COSINE["fp32"]


def test_a_timm_model_matches_timm():
    import timm

    tower = timm_record("resnet18.a1_in1k", None)
    model = timm.create_model(tower.name, pretrained=True, num_classes=0).eval()
    features = TowerEncoder(tower, choose_compute("cpu"))(PIXELS)
    assert tower.dim == 512
    assert (features * normalize(model(normalised(tower)))).sum(1).min() > 0.99


def test_weights_come_from_a_local_folder_only_if_they_are_the_right_ones(tmp_path):
    local = tmp_path / "dinov2-small" / WEIGHTS_FILE
    local.parent.mkdir()
    shutil.copyfile(tower_weights(DINOV2_SMALL, None), local)
    assert tower_weights(DINOV2_SMALL, tmp_path) == local
    local.write_bytes(b"other weights")
    with pytest.raises(Unavailable, match="is not revision"):
        tower_weights(DINOV2_SMALL, tmp_path)


def test_a_failed_download_says_what_to_do(tmp_path):
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    script = (
        "from models.backbones import records, weights; weights.tower_weights(records.DINOV2_SMALL, None)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment(tmp_path) | offline, capture_output=True, text=True
    )
    assert "hf download facebook/dinov2-small" in run.stderr
    assert "FEWSIGHT_LOCAL_MODELS" in run.stderr


def test_a_missing_device_is_never_swapped_for_another():
    with pytest.raises(Unavailable, match="FEWSIGHT_DEVICE"):
        choose_compute("cuda:99")
