// A node with an echo runner for each way in which a job can be run.
import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const sockets = { in: { text: { type: "string", required: true } } };
const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Paths", description: "For the benchmark", version: "1" } }),
);
const register = (name, run, concurrency = 64) =>
  node.registerRunner(defineRunner({ name, sockets, concurrency, run }));

register("echo", ({ input }) => input.text);
register("serial", ({ input }) => input.text, 1);
register("call", (ctx) => ctx.call("echo", ctx.input));
register("step", (ctx) => ctx.step("echo", () => ctx.input.text));
register("cache", async (ctx) => {
  const { id } = ctx.getJob();
  await ctx.cacheSet(id, ctx.input.text, 0, 0, false);
  return ctx.cacheGet(id, 0, false);
});
await node.start();
