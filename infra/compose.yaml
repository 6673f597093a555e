# Prefect with PostgreSQL, a Dask cluster and an S3 store, on one machine. There are no default
# passwords: put the four variables below in infra/.env, each perhaps from `openssl rand -hex 16`.
#
#     docker compose --file infra/compose.yaml up --build
#
# Dask has no password, so none of its ports is published.
name: bowdist

x-storage-keys: &storage-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?choose a key for the S3 store}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a secret for the S3 store}

x-storage: &storage
  <<: *storage-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_EC2_METADATA_DISABLED: "true"

x-bowdist: &bowdist
  image: bowdist
  pull_policy: never
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 20

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway asks for keys, so the other servers stay on the container's loopback.
    command: server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=0 -master.volumeSizeLimitMB=1024 -s3 -s3.ip.bind=0.0.0.0
    environment: *storage-keys
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:8333:8333"]

  prefect:
    <<: *bowdist
    build:
      context: ..
      dockerfile: infra/Dockerfile
    pull_policy: build
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/bowdist/ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 30

  scheduler:
    <<: *bowdist
    command: dask scheduler
    depends_on: [prefect] # which builds the image

  worker:
    <<: *bowdist
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 2GB
    environment: *storage
    depends_on: [scheduler]
    deploy:
      replicas: ${WORKERS:-2}

  driver:
    <<: *bowdist
    command:
      - sh
      - -ec
      - |
        python -c "import s3fs; s3fs.S3FileSystem().makedirs('bowdist', exist_ok=True)"
        prefect work-pool create bowdist --type process --overwrite
        prefect --no-prompt deploy --all
        exec prefect worker start --pool bowdist
    environment:
      <<: *storage
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
      BOWDIST_ROOT: s3://bowdist
      BOWDIST_SCHEDULER: tcp://scheduler:8786
    depends_on:
      prefect: { condition: service_healthy }
      s3: { condition: service_started }

volumes:
  postgres:
  s3:
