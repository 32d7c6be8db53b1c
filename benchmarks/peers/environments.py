"""An environment for each peer. They borrow this one's packages, unless the peer needs other versions."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

from huggingface_hub import snapshot_download

from models.backbones.records import SIGLIP2_BASE

FOLDER = Path(os.environ.get("PEERS_FOLDER", Path(__file__).parents[2] / ".venv-peers"))
REQUIREMENTS = {
    "litserve": ["litserve==0.2.19"],
    "easyfsl": ["easyfsl==1.5.0"],
    "infinity": ["infinity-emb[server,torch,vision,logging]==0.0.78", "transformers<5", "aiohttp"],
}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "INFINITY_ANONYMOUS_USAGE_STATS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


def peer_program(peer, program="python"):
    folder = FOLDER / peer
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([folder / "bin/pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        (folder / "installed").touch()
    return folder / "bin" / program


def siglip_for_infinity():
    """The same files, with the `architectures` entry that Infinity needs and SigLIP 2's config lacks."""
    folder = FOLDER / "siglip2-base"
    if not (folder / "config.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        patterns = ["*.json", "*.safetensors", "*.model"]
        source = Path(
            snapshot_download(SIGLIP2_BASE.source, revision=SIGLIP2_BASE.revision, allow_patterns=patterns)
        )
        for path in source.iterdir():
            if path.name != "config.json":
                (folder / path.name).symlink_to(path)
        config = json.loads((source / "config.json").read_text()) | {"architectures": ["SiglipModel"]}
        (folder / "config.json").write_text(json.dumps(config))
    return folder
