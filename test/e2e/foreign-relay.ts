import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { type Event, EventRepository, type Filter } from "@nostr-relay/common";
import { NostrRelay } from "@nostr-relay/core";
import { matchFilter, type Filter as NostrFilter } from "nostr-tools";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";

class MemoryRepository extends EventRepository {
  readonly #events = new Map<string, Event>();

  isSearchSupported() {
    return false;
  }

  upsert(event: Event) {
    const isDuplicate = this.#events.has(event.id);
    this.#events.set(event.id, event);
    return { isDuplicate };
  }

  find(filter: Filter) {
    const found = [...this.#events.values()].filter((event) => matchFilter(filter as NostrFilter, event));
    return found.sort((a, b) => b.created_at - a.created_at).slice(0, filter.limit);
  }

  async destroy() {}
}

/** Starts an independent relay implementation, @nostr-relay/core, on loopback until the test ends. */
export async function foreignRelay() {
  const relay = new NostrRelay(new MemoryRepository());
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket) => {
    relay.handleConnection(socket);
    socket.on("message", (data) => relay.handleMessage(socket, JSON.parse(String(data))));
    socket.on("error", () => {});
    socket.on("close", () => relay.handleDisconnect(socket));
  });
  onTestFinished(async () => {
    for (const socket of server.clients) socket.terminate();
    server.close();
    await relay.destroy();
  });
  await once(server, "listening");
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
