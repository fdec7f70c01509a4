# PostgreSQL in place of SQLite: docker compose -f compose.yaml -f deploy/compose.postgres.yaml up -d
services:
  node:
    environment:
      DATABASE_URL: postgres://openagents:${POSTGRES_PASSWORD:?put a password of letters and digits in .env}@postgres/openagents
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: openagents
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password of letters and digits in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets a new database up answers on the socket alone.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=openagents"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
