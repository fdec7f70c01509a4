import type { Connector } from "../rpc/connector.js";
import type { Purse } from "./payments/purse.js";
import type { Lineage } from "./polling/lineage.js";
import type { StorageFor } from "./storage/storage.js";

/** What a node's jobs can reach beyond their own process. */
export interface Reach {
  connector: Connector;
  lineage: Lineage;
  storage: StorageFor;
  /** Through the address guard. */
  fetch: typeof fetch;
  purse?: Purse;
}
