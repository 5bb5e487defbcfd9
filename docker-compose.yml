# Runs PostgreSQL, the server, and two workers that only compile. The files in deploy/compose give
# them GPUs. docs/operations.md describes the set-up.
name: warpwatch

x-worker: &worker
  restart: unless-stopped
  stop_grace_period: 35m
  init: true
  pids_limit: 16384
  mem_limit: ${WORKER_MEMORY:-32g}
  entrypoint: [with-token, warpwatch-worker]
  # A task's limit is below mem_limit, so that a task that exceeds it fails with a clear message.
  command: [--max-memory, "${TASK_MEMORY:-24G}"]
  depends_on:
    server: { condition: service_healthy }
  environment:
    WARPWATCH_SERVER: https://server:7447
    WARPWATCH_TOKEN: ${WORKER_TOKEN:-}
  # Docker's default profiles forbid creating the namespaces that each task's sandbox needs.
  security_opt: [seccomp=unconfined, "apparmor=${APPARMOR_PROFILE:-unconfined}"]
  networks: [farm]
  healthcheck:
    test: [CMD, with-token, warpwatch, doctor, --connection]
    interval: 15s

services:
  # It has no network, and so no password. Only the server shares the volume with its socket.
  postgres:
    image: postgres:15
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: warpwatch
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: [database:/var/lib/postgresql/data, socket:/var/run/postgresql]
    # While the image sets up a new database, it listens only on the socket.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=warpwatch]
      interval: 5s

  server:
    build: { context: ., dockerfile: deploy/Dockerfile, target: server }
    restart: unless-stopped
    entrypoint: [start-server]
    command: [--listen, "0.0.0.0:7447", --certificate, certificate.pem, --key, key.pem]
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      FARM_HOST: ${FARM_HOST:-localhost}
      WARPWATCH_DATABASE: host=/run/postgresql user=warpwatch
      WARPWATCH_URL: https://${FARM_HOST:-localhost}:7448
    ports: ["7447:7447", "7448:7448"]
    volumes: [identity:/var/lib/warpwatch, socket:/run/postgresql, worker-token:/run/farm]
    networks: [farm]
    healthcheck:
      test: [CMD, curl, --fail, --cacert, certificate.pem, "https://localhost:7448/healthz"]
      interval: 5s

  worker-cuda12:
    <<: *worker
    hostname: cuda12
    build:
      { context: ., dockerfile: deploy/Dockerfile, target: worker, args: { TOOLKITS: 12.4 12.8 } }
    volumes: [work-cuda12:/var/lib/warpwatch-worker/work, worker-token:/run/farm:ro]

  worker-cuda13:
    <<: *worker
    hostname: cuda13
    build:
      { context: ., dockerfile: deploy/Dockerfile, target: worker, args: { TOOLKITS: 12.6 13.0 } }
    volumes: [work-cuda13:/var/lib/warpwatch-worker/work, worker-token:/run/farm:ro]

networks:
  farm:

volumes:
  database:
  identity:
  socket:
  worker-token:
  work-cuda12:
  work-cuda13:
