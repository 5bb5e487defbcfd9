# Runs PostgreSQL, the server, and a worker on each of two GPUs. docs/operations.md describes the
# set-up.
name: warpwatch

x-worker: &worker
  restart: unless-stopped
  stop_grace_period: 35m
  init: true
  pids_limit: 16384
  mem_limit: ${WORKER_MEMORY:-32g}
  # A task's limit is below mem_limit, so that a task that exceeds it fails with a clear message.
  command: [--max-memory, "${TASK_MEMORY:-24G}"]
  depends_on:
    server: { condition: service_healthy }
  environment:
    WARPWATCH_SERVER: https://server:7447
    WARPWATCH_TOKEN: ${WORKER_TOKEN:-}
  # Docker's default profiles forbid creating the namespaces that each task's sandbox needs.
  security_opt: [seccomp=unconfined, apparmor=unconfined]
  networks: [farm]
  healthcheck:
    test: [CMD, warpwatch, doctor, --connection]
    interval: 1m

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: warpwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
    volumes: [database:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=warpwatch]
      interval: 5s

  server:
    build: { context: ., dockerfile: deploy/Dockerfile, target: server }
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      WARPWATCH_DATABASE: host=postgres user=warpwatch
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
      WARPWATCH_URL: https://${FARM_HOST:-localhost}:7448
    ports: ["7447:7447", "7448:7448"]
    volumes: [identity:/var/lib/warpwatch]
    networks: [database, farm]
    healthcheck:
      test: [CMD, curl, --fail, --cacert, certificate.pem, "https://localhost:7448/healthz"]
      interval: 5s

  worker-cuda12:
    <<: *worker
    hostname: cuda12
    build:
      { context: ., dockerfile: deploy/Dockerfile, target: worker, args: { TOOLKITS: 12.4 12.6 } }
    volumes: [work-cuda12:/var/lib/warpwatch-worker/work]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }]

  worker-cuda13:
    <<: *worker
    hostname: cuda13
    build:
      { context: ., dockerfile: deploy/Dockerfile, target: worker, args: { TOOLKITS: 12.6 13.0 } }
    volumes: [work-cuda13:/var/lib/warpwatch-worker/work]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["1"], capabilities: [gpu] }]

networks:
  database: { internal: true }
  farm:

volumes:
  database:
  identity:
  work-cuda12:
  work-cuda13:
