import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Slow", description: "Takes its time", version: "1" } }),
);
node.registerRunner(
  defineRunner({
    name: "slow-echo",
    // No two runs give the same result, so a second answer cannot pass for a resend of the first.
    run: (ctx) => setTimeout(Number(ctx.getJobParamValue("duration")), `${ctx.getJobInput()?.data} ${randomUUID()}`),
  }),
);
await node.start();
