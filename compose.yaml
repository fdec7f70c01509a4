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
    init: true
    restart: unless-stopped
    # Running jobs get 30 s to finish.
    stop_grace_period: 45s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
