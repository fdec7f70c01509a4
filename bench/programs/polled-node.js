// Our node on a pool that seems to be foreign: it looks for the job stream and for batches where the pool has none.
import { BATCH_METHOD, JOIN_METHOD } from "../../dist/src/rpc/services.js";

for (const method of [JOIN_METHOD, BATCH_METHOD]) method.path += "Absent";
await import("./echo-node.js");
