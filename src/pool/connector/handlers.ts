import type { Handlers } from "../../rpc/connector.js";
import type { Pool } from "../pool.js";

/** The calls of `PoolConnector`, over the same parts as the job stream. */
export function connectorHandlers(_pool: Pool): Partial<Handlers> {
  return {};
}
