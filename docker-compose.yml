name: deepcf

x-deepcf: &deepcf
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    db:
      condition: service_healthy
  volumes:
    - checkpoints:/data
  # A name with no value is passed on from the shell or `.env`, if it is set there.
  environment:
    DEEPCF_HOME: /data
    DEEPCF_DATABASE_URL: postgresql://deepcf@db:5432/deepcf
    PGPASSWORD: ${POSTGRES_PASSWORD:-deepcf}
    DEEPCF_BIND: ${DEEPCF_BIND:-127.0.0.1}
    DEEPCF_CHECKPOINT_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    DEEPCF_API_KEY:
    DEEPCF_CLIENT_KEY:
    DEEPCF_TOKEN_SECRET:
    DEEPCF_WRITE_KEY:
    DEEPCF_TRUSTED_PROXIES:
    DEEPCF_VISITORS_PER_HOUR:
    DEEPCF_CORS_ORIGINS:
    DEEPCF_LOG_FORMAT:
    DEEPCF_MODEL:
    DEEPCF_DEVICE:
    DEEPCF_ROLES:
    DEEPCF_REPEAT_AFTER_DAYS:
    DEEPCF_RETAIN_DAYS:
    DEEPCF_RETRAIN_SHARE:
    DEEPCF_RETRAIN_HOURS:
    DEEPCF_KEEP_CHECKPOINTS:
    DEEPCF_TAKEOVER_SECONDS:

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: deepcf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-deepcf}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image first runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, deepcf]
      interval: 2s
      retries: 30

  api:
    <<: *deepcf
    command: [deepcf, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${DEEPCF_BIND:-127.0.0.1}:${DEEPCF_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *deepcf
    command: [deepcf, worker]
    healthcheck:
      test: [CMD, deepcf, models, list]
      interval: 60s
      start_period: 60s

volumes:
  database:
  checkpoints:
