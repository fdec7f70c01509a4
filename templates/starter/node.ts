import { NodeConfig, OpenAgentsNode } from "openagents-node";
import { runner } from "./runner.js";

const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "my-runner", description: "", version: "0.1.0" } }));
node.registerRunner(runner);
await node.start();
