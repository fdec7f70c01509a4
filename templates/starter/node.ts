import { NodeConfig, OpenAgentsNode } from "openagents-node";
import { runner } from "./runner.js";

const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "my-runner", description: "", version: "0.1.0" } }));
node.registerRunner(runner);
// Unless POOL_ADDRESS names a pool, the node runs its own on NOSTR_RELAYS.
await node.start({ defaults: { POOL_ADDRESS: "embedded" } });
