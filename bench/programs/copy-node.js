import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Copy", description: "For the benchmark", version: "1" } }),
);
const sockets = { in: { file: { type: "file", required: true } } };
node.registerRunner(defineRunner({ name: "copy", sockets, concurrency: 64, run: ({ input }) => input.file.stream() }));
await node.start();
console.log("It has joined.");
