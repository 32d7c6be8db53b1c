"""What an engineer would assemble from transformers and scikit-learn, on the default backbone's weights.

    python assembled.py plain PORT fp32        FastAPI, with the libraries' defaults
    python assembled.py litserve PORT bf16     LitServe: dynamic batching, draft JPEG decoding in threads

One route, /predict, takes the bodies of /episodes and /augment, and `save` or `saved` to keep a classifier.
"""

import base64
import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import normalize
from transformers import AutoModel, SiglipVisionModel

BATCH = {"cpu": 4, "cuda": 64}  # on a CPU, 4 is faster than 8
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Service:
    def __init__(self, precision, tuned, device="cpu"):
        self.dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]
        self.siglip = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224", dtype=self.dtype)
        self.dino = AutoModel.from_pretrained("facebook/dinov2-small", dtype=self.dtype)
        self.siglip.to(device)
        self.dino.to(device)
        self.tuned, self.device, self.saved = tuned, device, {}
        self.map = ThreadPoolExecutor(torch.get_num_threads()).map if tuned else map

    def decode(self, item):
        image = Image.open(io.BytesIO(base64.b64decode(item["image"])))
        if self.tuned:
            image.draft("RGB", (224, 224))
        return np.array(image.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC))

    @torch.inference_mode()
    def features(self, items):
        rows = []
        for pixels in torch.from_numpy(np.stack(list(self.map(self.decode, items)))).split(
            BATCH[self.device]
        ):
            scaled = pixels.to(self.device) / 255
            centred = (scaled - MEAN.to(self.device)) / STD.to(self.device)
            parts = [
                normalize(model(x.permute(0, 3, 1, 2).to(self.dtype)).pooler_output.float()) * weight**0.5
                for model, x, weight in ((self.siglip, scaled * 2 - 1, 0.75), (self.dino, centred, 0.25))
            ]
            rows.append(torch.cat(parts, 1))
        return torch.cat(rows).cpu().numpy()

    def answer_all(self, requests):
        items = [
            [item for spec in request.get("classes", []) for item in spec["examples"]]
            + request.get("queries", [])
            for request in requests
        ]
        features = self.features([item for group in items for item in group])
        groups = np.split(features, np.cumsum([len(group) for group in items])[:-1])
        return [self.answer(request, rows) for request, rows in zip(requests, groups, strict=True)]

    def answer(self, request, rows):
        names = np.array([spec["name"] for spec in request.get("classes", []) for _ in spec["examples"]])
        support, queries = rows[: len(names)], rows[len(names) :]
        if "count" in request:
            noise = np.random.default_rng(0).normal(0, 0.01, (request["count"], rows.shape[1]))
            return {name: (support[names == name].mean(0) + noise).tolist() for name in set(names)}
        model = self.saved.get(request.get("saved")) or LogisticRegression(C=10).fit(support, names)
        if "save" in request:
            self.saved[request["save"]] = model
            return {"id": request["save"]}
        classes = model.classes_.tolist()
        answers = [dict(zip(classes, row, strict=True)) for row in model.predict_proba(queries).tolist()]
        return {"predictions": [{"label": max(row, key=row.get), "probabilities": row} for row in answers]}


def serve_plain(port, precision):
    import uvicorn
    from fastapi import FastAPI

    app, service = FastAPI(), Service(precision, tuned=False)

    @app.post("/predict")
    def predict(request: dict):
        return service.answer_all([request])[0]

    app.get("/health")(lambda: "ok")
    uvicorn.run(app, port=port, log_level="warning")


if sys.argv[1:2] == ["litserve"]:  # at the top level, because LitServe's worker process imports the class
    import litserve

    class Api(litserve.LitAPI):
        def setup(self, device):
            self.service = Service(sys.argv[3], tuned=True)

        def predict(self, requests):
            return self.service.answer_all(requests)


if __name__ == "__main__":
    if sys.argv[1] == "plain":
        serve_plain(int(sys.argv[2]), sys.argv[3])
    else:
        server = litserve.LitServer(
            Api(max_batch_size=16, batch_timeout=0.005), accelerator="cpu", timeout=False
        )
        server.run(host="127.0.0.1", port=int(sys.argv[2]), generate_client_file=False, log_level="warning")
