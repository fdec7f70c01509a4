import type { Handlers } from "../../rpc/connector.js";
import type { Pool } from "../pool.js";
import { announcingHandlers } from "./announcing.js";
import { discoveryHandlers } from "./discovery.js";
import { eventHandlers } from "./events.js";
import { requestHandlers } from "./requests.js";
import { storageHandlers } from "./storage.js";
import { workHandlers } from "./work.js";

/** The calls of `PoolConnector`, over the same parts as the job stream. */
export function connectorHandlers(pool: Pool): Partial<Handlers> {
  return {
    ...announcingHandlers(pool),
    ...workHandlers(pool),
    // It has a `cancelJob` of its own, which passes a worker's on.
    ...requestHandlers(pool),
    ...storageHandlers(pool.storage),
    ...discoveryHandlers(pool.relayParts),
    ...eventHandlers(pool.relayParts),
  };
}
