import { once } from "node:events";
import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "Echo", description: "For tests", version: "1" } }));
const sockets = { in: { text: { type: "string", required: true } } };

node.registerRunner(defineRunner({ name: "echo", sockets, run: (ctx) => ctx.input.text }));
node.registerRunner(
  defineRunner({
    name: "read",
    concurrency: 2,
    async run({ signal }) {
      console.log("Reading stdin.");
      return String(await once(process.stdin, "data", { signal }));
    },
  }),
);
// A handle that a runner leaves open must not keep a stopped node alive.
setInterval(() => {}, 60_000);
await node.start();
