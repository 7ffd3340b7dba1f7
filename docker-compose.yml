# PostgreSQL, Temporal, its web UI and workers. docs/deployment.md says how to use it.
name: retinue

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: retinue
      POSTGRES_DB: retinue
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, retinue]
      interval: 2s
      retries: 30

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PASSWORD: *password
    volumes: ["./deploy:/deploy:ro"]
    entrypoint: [sh, /deploy/temporal-schema.sh]

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: retinue
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-settings.yaml
    ports: ["127.0.0.1:7233:7233"]
    volumes: ["./deploy:/deploy:ro"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: ["./deploy:/deploy:ro"]
    entrypoint: [sh, /deploy/temporal-namespace.sh]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 10s

  worker:
    build: .
    restart: unless-stopped
    stop_grace_period: 15s
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      RETINUE_DATABASE_URL: postgresql://retinue@postgres/retinue
      PGPASSWORD: *password
      ANTHROPIC_API_KEY:
      RETINUE_LOG_FORMAT: json
    # For the variables that jobs name.
    env_file: [{path: .env, required: false}]
    deploy:
      replicas: ${RETINUE_WORKERS:-2}
    volumes:
      # Jobs hold absolute paths, so the folder has the same path inside as outside.
      - type: bind
        source: ${RETINUE_JOBS:?Set RETINUE_JOBS to the absolute path of the folder that holds your jobs}
        target: ${RETINUE_JOBS}
        read_only: true
      - reports:/reports

volumes:
  reports:
  postgres:
