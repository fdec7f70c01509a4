import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "echo", description: "For the benchmark", version: "1" } }),
);
const sockets = { in: { text: { type: "string", required: true } } };
node.registerRunner(
  defineRunner({ name: "echo", meta: { tags: ["tool"] }, sockets, concurrency: 64, run: ({ input }) => input.text }),
);
await node.start();
