import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { defineRunner, type JobContext, JobError, NodeConfig, OpenAgentsNode } from "openagents-node";

const param = (ctx: JobContext, key: string) => Number(ctx.getJobParamValue(key, 0));
const price = (ctx: JobContext) => param(ctx, "price");

/** The run steps this process's `Date`. */
const trueTime = () => Math.ceil(performance.timeOrigin + performance.now()) + 1;

async function run(ctx: JobContext) {
  const noteDue = (msats: number) => msats > 0 && console.log(`due ${ctx.getJob().id} ${msats} ${trueTime()}`);
  console.log(`runs ${ctx.getJob().id}`);
  if (ctx.getJobParamValue("run-on") !== "after") noteDue(price(ctx));
  if (param(ctx, "extra") > 0) {
    await ctx.requestPayment(param(ctx, "extra"));
    noteDue(price(ctx) + param(ctx, "extra"));
  }
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, param(ctx, "blocks"));
  await setTimeout(param(ctx, "duration"));
  if (param(ctx, "fails")) throw new JobError("Out of order.");
  // No two runs give the same result, so a second answer cannot pass for a resend of the first.
  const text = `${ctx.getJobInput()?.data} ${randomUUID()}`.padEnd(param(ctx, "length"));
  return ctx.input.file ? new Blob([text, await ctx.input.file.bytes()]) : text;
}

const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "Chaos", description: "Gets killed", version: "1" } }));
const sockets = { in: { text: { type: "string" }, file: { type: "file" } } } as const;
const common = { sockets, concurrency: 64, price, run };
node.registerRunner(defineRunner({ ...common, name: "slow-echo" }));
node.registerRunner(defineRunner({ ...common, name: "after", payment: "after" }));
node.registerRunner(defineRunner({ ...common, name: "trial", freeJobsPerDay: 1 }));
await node.start();
