# FEWSIGHT_API_KEYS=... docker compose up --build
# docs/operations.md covers sizing, GPUs and more workers.
name: fewsight

x-environment: &environment
  FEWSIGHT_REDIS_URL: redis://broker:6379/0
  FEWSIGHT_CACHE_URL: redis://cache:6379/0
  FEWSIGHT_HOME: /data
  FEWSIGHT_DATASETS: /datasets
  # Passed on when they are set where Compose runs.
  FEWSIGHT_BACKBONE: ${FEWSIGHT_BACKBONE:-}
  FEWSIGHT_DATABASE_URL: ${FEWSIGHT_DATABASE_URL:-}
  FEWSIGHT_TIMM_MODELS: ${FEWSIGHT_TIMM_MODELS:-}

x-fewsight: &fewsight
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment
  volumes:
    - data:/data
    - models:/models
    - ${FEWSIGHT_DATASETS:-./datasets}:/datasets:ro
  depends_on:
    broker: {condition: service_healthy}
    cache: {condition: service_started}

# Redis 7.2 is the last release under the BSD licence. Neither server has a password: never publish a port.
x-redis: &redis
  image: redis:7.2-alpine
  restart: unless-stopped
  healthcheck:
    test: [CMD, redis-cli, -e, -p, "6379", ping]
    interval: 5s

services:
  api:
    <<: *fewsight
    build: {context: ., target: api}
    command: [fewsight, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      FEWSIGHT_API_KEYS: ${FEWSIGHT_API_KEYS:?Set it to one or more secret keys, separated by commas}
    ports:
      - ${FEWSIGHT_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 20s

  worker:
    <<: *fewsight
    build: {context: ., target: worker}
    command: [fewsight, worker, --queue, inference]
    healthcheck:
      test: [CMD, fewsight, worker, --queue, inference, --check]
      interval: 30s
      timeout: 20s
      start_period: 15m # the first start downloads the models

  trainer:
    <<: *fewsight
    build: {context: ., target: worker}
    command: [fewsight, worker, --queue, training]
    healthcheck:
      test: [CMD, fewsight, worker, --queue, training, --check]
      interval: 30s
      timeout: 20s
      start_period: 1m

  # Jobs and their images. It must never evict, so the API refuses work before it is full.
  broker:
    <<: *redis
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory, 4gb, --maxmemory-policy, noeviction]
    stop_grace_period: 60s
    volumes:
      - broker:/data

  # Features and name vectors. Losing them costs only time.
  cache:
    <<: *redis
    command: [redis-server, --appendonly, "no", --save, "", --maxmemory, 1gb, --maxmemory-policy, allkeys-lru]

volumes:
  data:
  models:
  broker:
