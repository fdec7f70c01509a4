FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends libsecp256k1-1 tini && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/proto proto
COPY --from=build /app/templates templates
RUN install -d -o node -g node -m 0700 /data && ln -s /app/dist/src/cli/main.js /usr/local/bin/openagents
# The node has a pool of its own, which needs NOSTR_RELAYS and takes no connection from outside.
ENV NODE_ENV=production DATA_DIR=/data POOL_ADDRESS=embedded
VOLUME /data
USER 1000:1000
# A stuck node ends itself with SIGKILL, which a container's first process cannot do.
ENTRYPOINT ["tini", "-s", "--"]
CMD ["node", "dist/myNode.js"]
