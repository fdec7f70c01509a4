import type { ConnectorHandlers } from "../../rpc/connector.js";
import type { NodeStorage } from "../storage/node-storage.js";
import { type AnnouncementHandlerDeps, announcementHandlers } from "./announcements.js";
import { type DiscoveryHandlerDeps, discoveryHandlers } from "./discovery.js";
import { type EventHandlerDeps, eventHandlers } from "./events.js";
import { type FileHandlerDeps, fileHandlers } from "./files.js";
import { type PaymentHandlerDeps, paymentHandlers } from "./payments.js";
import { requestHandlers } from "./requests.js";
import { stepHandlers } from "./steps.js";
import { storageHandlers } from "./storage.js";
import { workHandlers } from "./work.js";

export interface ConnectorDeps
  extends AnnouncementHandlerDeps,
    DiscoveryHandlerDeps,
    EventHandlerDeps,
    FileHandlerDeps,
    PaymentHandlerDeps {
  storage: NodeStorage;
}

/** Implements `PoolConnector`, the OpenAgents gRPC service, on the same write path that the job stream uses. */
export function connectorHandlers(deps: ConnectorDeps): ConnectorHandlers {
  const jobs = { ...workHandlers(deps), ...requestHandlers(deps) };
  return {
    ...announcementHandlers(deps),
    ...jobs,
    ...paymentHandlers(deps, jobs),
    ...storageHandlers(deps.storage),
    ...fileHandlers(deps),
    ...stepHandlers(deps),
    ...discoveryHandlers(deps),
    ...eventHandlers(deps),
  };
}
