# The scaled set-up. docs/guides/deploy.md says how to start it.
name: calibsite

x-calibsite: &calibsite
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - data:/data # the secret key, and uploads on their way to a worker
  environment:
    CALIBSITE_DATABASE_URL: postgres://calibsite@postgres:5432/calibsite
    # Separate from the URL, so that it needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
    CALIBSITE_BROKER_URL: redis://redis:6379/0
    CALIBSITE_BASE_URL: ${CALIBSITE_BASE_URL:-http://localhost:8000}
    CALIBSITE_ALLOWED_HOSTS: web ${CALIBSITE_ALLOWED_HOSTS:-}
    CALIBSITE_HSTS_INCLUDE_SUBDOMAINS: ${CALIBSITE_HSTS_INCLUDE_SUBDOMAINS:-}
    CALIBSITE_HSTS_PRELOAD: ${CALIBSITE_HSTS_PRELOAD:-}
    CALIBSITE_EMAIL_URL: ${CALIBSITE_EMAIL_URL:-}
    CALIBSITE_EMAIL_FROM: ${CALIBSITE_EMAIL_FROM:-}
    CALIBSITE_ALLOW_PRIVATE_TARGETS: ${CALIBSITE_ALLOW_PRIVATE_TARGETS:-}
    CALIBSITE_SECRET_KEY: ${CALIBSITE_SECRET_KEY:-}
    CALIBSITE_PROXY_SECRET: ${CALIBSITE_PROXY_SECRET:-}
    CALIBSITE_PROXY_USER_HEADER: ${CALIBSITE_PROXY_USER_HEADER:-}
    CALIBSITE_OIDC_ISSUER: ${CALIBSITE_OIDC_ISSUER:-}
    CALIBSITE_OIDC_CLIENT_ID: ${CALIBSITE_OIDC_CLIENT_ID:-}
    CALIBSITE_OIDC_CLIENT_SECRET: ${CALIBSITE_OIDC_CLIENT_SECRET:-}
    CALIBSITE_OIDC_GROUPS_CLAIM: ${CALIBSITE_OIDC_GROUPS_CLAIM:-}
    CALIBSITE_OIDC_EXTRA_SCOPES: ${CALIBSITE_OIDC_EXTRA_SCOPES:-}
    CALIBSITE_PASSWORD_SIGN_IN: ${CALIBSITE_PASSWORD_SIGN_IN:-}
    CALIBSITE_REQUESTS_PER_MINUTE: ${CALIBSITE_REQUESTS_PER_MINUTE:-}
    CALIBSITE_WORKER_SILENCE_SECONDS: ${CALIBSITE_WORKER_SILENCE_SECONDS:-}
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-health-timing: &health-timing
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  migrate:
    <<: *calibsite
    command: [calibsite, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *calibsite
    command: [calibsite, serve, --host, 0.0.0.0, --port, "8000", --processes, "${CALIBSITE_WEB_PROCESSES:-2}"]
    ports:
      - ${CALIBSITE_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *health-timing
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *calibsite
    command: [calibsite, worker, --alive-file, /tmp/worker.alive]
    deploy:
      replicas: 2
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, find /tmp/worker.alive -mmin -1 | grep -q .]

  beat:
    <<: *calibsite
    command: [calibsite, beat, --alive-file, /tmp/beat.alive]
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, find /tmp/beat.alive -mmin -1 | grep -q .]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: calibsite
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health-timing
      # Over TCP, because the server that initialises a new volume listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, calibsite]

  redis:
    image: redis:7
    restart: unless-stopped
    # Its messages only wake the workers, so it keeps nothing on disk and may evict any key.
    command: [redis-server, --save, "", --maxmemory, 64mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      <<: *health-timing
      test: [CMD, redis-cli, ping]

volumes:
  data:
  postgres:
