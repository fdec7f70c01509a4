# A node with its own pool. It publishes no port. See docs/operating/deploying.md.
services:
  node:
    build: .
    env_file:
      - path: .env
        required: false
    environment:
      NOSTR_RELAYS: ${NOSTR_RELAYS:?name one or more relays in .env}
      POOL_ADDRESS: embedded
      DATA_DIR: /data
    volumes:
      - data:/data
    restart: unless-stopped
    # The time that running jobs get to finish, plus 15 s to hand back the rest. The parts of a duration add up.
    stop_grace_period: ${NODE_DRAIN_SECONDS:-30}s15s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
