import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Paid", description: "For the benchmark", version: "1" } }),
);
const echo = { concurrency: 64, run: (ctx) => ctx.getJobInput().data };
node.registerRunner(defineRunner({ name: "echo", ...echo }));
node.registerRunner(defineRunner({ name: "paid", price: 1000, ...echo }));
await node.start();
