import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { defineRunner, NodeConfig, OpenAgentsNode } from "openagents-node";

const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "Chaos", description: "Gets killed", version: "1" } }));
node.registerRunner(
  defineRunner({
    name: "slow-echo",
    concurrency: 64,
    async run(ctx) {
      await setTimeout(Number(ctx.getJobParamValue("duration")));
      // No two runs give the same result, so a second answer cannot pass for a resend of the first.
      return `${ctx.getJobInput()?.data} ${randomUUID()}`;
    },
  }),
);
await node.start();
