import type { Connector } from "../../rpc/connector.js";
import type { JobLineage } from "../pool/job-lineage.js";
import type { NodeWallet } from "./node-wallet.js";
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
