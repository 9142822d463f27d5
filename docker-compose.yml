# The three secrets have no defaults. docs/scaling.md shows how to make them.
x-storage: &storage
  AWS_ACCESS_KEY_ID: gdserve
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set S3_SECRET}
  AWS_ENDPOINT: http://s3:8333
  AWS_REGION: us-east-1

x-settings: &settings
  <<: *storage
  GDSERVE_DATABASE_URL: postgresql://gdserve@postgres:5432/gdserve
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  GDSERVE_STORAGE_URL: s3://gdserve/datasets
  GDSERVE_KEEP_DAYS: ${GDSERVE_KEEP_DAYS:-}
  GDSERVE_WEBHOOK_HOSTS: ${GDSERVE_WEBHOOK_HOSTS:-}
  GDSERVE_WEBHOOK_SECRET: ${GDSERVE_WEBHOOK_SECRET:-}

x-gdserve: &gdserve
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  api:
    <<: *gdserve
    command: [gdserve, serve, --workers, "0"]
    environment:
      <<: *settings
      GDSERVE_API_KEYS: ${GDSERVE_API_KEYS:?set GDSERVE_API_KEYS}
      GDSERVE_ROOT_PATH: ${GDSERVE_ROOT_PATH:-}
    ports: ["${GDSERVE_PUBLISH:-127.0.0.1:8000}:8000"]

  worker:
    <<: *gdserve
    command: [gdserve, worker]
    environment:
      <<: *settings
      GDSERVE_DASK_SCHEDULER: ${GDSERVE_DASK_SCHEDULER:-}
      GDSERVE_METRICS_PORT: "9100"
    deploy: { replicas: 2 }
    healthcheck:
      # A worker touches this file each time that it renews its lease.
      test: [CMD-SHELL, 'find "$$GDSERVE_DATA_DIR/scratch" -name alive -mmin -1 | grep -q .']

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: gdserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [records:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gdserve]
      interval: 2s
      start_period: 60s

  # SeaweedFS syncs neither what it gets through S3 nor its index. With this attribute, the kernel syncs every write.
  s3-sync:
    image: busybox:1.37
    command: [sh, -c, "chattr -R +S /data || echo 'This file system has no synchronous attribute. Mount it with sync.'"]
    volumes: [blobs:/data]

  s3:
    depends_on:
      s3-sync: { condition: service_completed_successfully }
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 side, which asks for the key, listens beyond the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *storage
    volumes: [blobs:/data]
    healthcheck:
      # Writing a file into the bucket also makes the bucket.
      test: [CMD-SHELL, "curl -sf -T /etc/hostname http://127.0.0.1:8888/buckets/gdserve/health && curl -s http://127.0.0.1:8333/"]
      interval: 10s
      start_period: 60s

  dask-scheduler:
    <<: *gdserve
    profiles: [dask]
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    environment:
      DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8787/health')"]

  dask-worker:
    <<: *gdserve
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:8788"]
    environment: *storage
    deploy: { replicas: 2 }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8788/health')"]

volumes:
  records:
  blobs:
