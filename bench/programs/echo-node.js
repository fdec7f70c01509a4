// Usage: echo-node.js [runner's name] [number of nodes]
import { randomBytes } from "node:crypto";
import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const [name = "echo", count = "1"] = process.argv.slice(2);
process.setMaxListeners(0);

for (let index = 0; index < Number(count); index++) {
  const node = new OpenAgentsNode(new NodeConfig({ meta: { name, description: "For the benchmark", version: "1" } }));
  node.registerRunner(defineRunner({ name, concurrency: 64, run: (ctx) => ctx.getJobInput().data }));
  await node.start({ env: { ...process.env, NODE_TOKEN: randomBytes(32).toString("hex") } });
}
console.log("All have joined.");
