import type { ConnectorHandlers } from "../../rpc/connector.js";
import type { Pool } from "../pool.js";
import { announcementHandlers } from "./announcements.js";
import { discoveryHandlers } from "./discovery.js";
import { eventHandlers } from "./events.js";
import { paymentHandlers } from "./payments.js";
import { requestHandlers } from "./requests.js";
import { storageHandlers } from "./storage.js";
import { workHandlers } from "./work.js";

/** The calls of `PoolConnector`, over the same parts as the job stream. */
export function connectorHandlers(pool: Pool): ConnectorHandlers {
  const jobs = { ...workHandlers(pool), ...requestHandlers(pool) };
  return {
    ...announcementHandlers(pool),
    ...jobs,
    ...paymentHandlers(pool, jobs),
    ...storageHandlers(pool.storage),
    ...discoveryHandlers(pool),
    ...eventHandlers(pool),
  };
}
