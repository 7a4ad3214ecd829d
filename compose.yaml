x-kace: &kace
  build: .
  restart: unless-stopped
  # A worker waits 20 s for the replies in flight, and the web app for its requests.
  stop_grace_period: 30s
  # A model on this machine is at http://host.docker.internal:PORT/v1.
  extra_hosts: ["host.docker.internal:host-gateway"]
  environment:
    DATABASE_URL: postgres://kace:${POSTGRES_PASSWORD:?set it in .env}@postgres/kace
    KACE_BROKER_URL: redis://redis:6379/0
    KACE_SECRET_KEY: ${KACE_SECRET_KEY:?set it in .env, to 50 or more random characters}
    KACE_PUBLIC_URL: ${KACE_PUBLIC_URL:-}
    HF_TOKEN: ${HF_TOKEN:-}
    HTTP_PROXY: ${HTTP_PROXY:-${http_proxy:-}}
    HTTPS_PROXY: ${HTTPS_PROXY:-${https_proxy:-}}
    NO_PROXY: localhost,127.0.0.1,host.docker.internal,${NO_PROXY:-${no_proxy:-}}
    KACE_QUEUE_SIZE: ${KACE_QUEUE_SIZE:-1000}

services:
  web:
    <<: *kace
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 5s
      retries: 30

  worker:
    <<: *kace
    command: [worker]
    deploy: {replicas: 2}
    depends_on:
      # The web app migrates the database before it answers.
      web: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: kace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kace]
      interval: 5s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  postgres:
