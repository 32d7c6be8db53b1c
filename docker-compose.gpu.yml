# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
# Needs an NVIDIA driver for CUDA 13 and the NVIDIA Container Toolkit.
services:
  worker:
    build: {target: worker-cuda}
    environment:
      FEWSIGHT_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${FEWSIGHT_WORKER_GPU:-0}"], capabilities: [gpu]}

  trainer:
    build: {target: worker-cuda}
    environment:
      FEWSIGHT_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${FEWSIGHT_TRAINER_GPU:-0}"], capabilities: [gpu]}
