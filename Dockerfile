# Three images: `--target api` (no torch), `--target worker` (CPU) and `--target worker-cuda`.

FROM python:3.12-slim-bookworm AS base
ENV PATH=/opt/fewsight/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1

FROM base AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY service service
COPY workers workers
COPY models models
RUN python -m pip wheel --no-deps --wheel-dir /wheels .

# The locks list every package, so nothing is resolved here. They come before the wheel, which keeps their
# layers in the cache when only the source changes.
FROM base AS api-packages
COPY requirements requirements
RUN python -m venv /opt/fewsight
RUN /opt/fewsight/bin/pip install --no-deps --requirement requirements/api.txt

# The lock's torch is PyPI's CUDA build. This takes the same version from PyTorch's index of CPU builds.
FROM base AS worker-packages
COPY requirements requirements
RUN python -m venv /opt/fewsight
RUN grep -E '^torch(vision)?==' requirements/all.txt > torch.txt \
    && grep -vE '^(torch(vision)?==|nvidia-|cuda-|triton==)' requirements/all.txt > rest.txt \
    && /opt/fewsight/bin/pip install --no-deps --requirement rest.txt \
    && /opt/fewsight/bin/pip install --no-deps --requirement torch.txt \
        --index-url https://download.pytorch.org/whl/cpu

FROM base AS worker-cuda-packages
COPY requirements requirements
RUN python -m venv /opt/fewsight
RUN /opt/fewsight/bin/pip install --no-deps --requirement requirements/all.txt

FROM base AS runtime
RUN useradd --uid 10001 --create-home fewsight \
    && install -d -o fewsight -g fewsight /data /models
ENV FEWSIGHT_HOME=/data \
    HF_HOME=/models
WORKDIR /data

FROM runtime AS worker-cuda
# torch.compile builds its kernels with a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=worker-cuda-packages /opt/fewsight /opt/fewsight
RUN --mount=from=wheel,source=/wheels,target=/wheels /opt/fewsight/bin/pip install --no-deps /wheels/*.whl
USER fewsight
CMD ["fewsight", "worker"]

FROM runtime AS worker
COPY --from=worker-packages /opt/fewsight /opt/fewsight
RUN --mount=from=wheel,source=/wheels,target=/wheels /opt/fewsight/bin/pip install --no-deps /wheels/*.whl
USER fewsight
CMD ["fewsight", "worker"]

FROM runtime AS api
COPY --from=api-packages /opt/fewsight /opt/fewsight
RUN --mount=from=wheel,source=/wheels,target=/wheels /opt/fewsight/bin/pip install --no-deps /wheels/*.whl
USER fewsight
EXPOSE 8000
CMD ["fewsight", "serve", "--host", "0.0.0.0", "--port", "8000"]
