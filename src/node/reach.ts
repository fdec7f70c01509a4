import type { Connector } from "../rpc/connector.js";
import type { NodeWallet } from "./payments/purse.js";
import type { JobLineage } from "./polling/lineage.js";
import type { JobStorageFactory } from "./storage/storage.js";

/** What a node's jobs can reach beyond their own process. */
export interface NodeServices {
  connector: Connector;
  lineage: JobLineage;
  storage: JobStorageFactory;
  /** Through the address guard. */
  fetch: typeof fetch;
  nodeWallet?: NodeWallet;
}
