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
  read_only: true
  env_file:
    - path: .env
      required: false
  environment:
    DEEPCF_HOME: /data
    DEEPCF_DATABASE_URL: postgresql://deepcf@db:5432/deepcf
    PGPASSWORD: ${POSTGRES_PASSWORD:-deepcf}
    DEEPCF_BIND: ${DEEPCF_BIND:-127.0.0.1}
    # Credentials may also come from the shell, so that they need not be in a file.
    DEEPCF_API_KEY:
    DEEPCF_CLIENT_KEY:
    DEEPCF_WRITE_KEY:
    DEEPCF_TOKEN_SECRET:
    DEEPCF_CHECKPOINT_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:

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
