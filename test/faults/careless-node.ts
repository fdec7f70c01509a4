import { execSync } from "node:child_process";
import { defineRunner, type JobContext, NodeConfig, OpenAgentsNode } from "openagents-node";

/** Prints a line for each run, so that a test can count them. */
const counted = (run: (text: string, ctx: JobContext) => unknown) => (ctx: JobContext) => {
  console.log(`run ${ctx.getJob().id}`);
  return run(ctx.getJobInput()?.data ?? "", ctx);
};

/** Half travels on the job stream, as feedback, and half is uploaded as the result. */
function large(bytes: string, ctx: JobContext) {
  const half = "x".repeat(Number(bytes) / 2);
  ctx.partial(half);
  return half;
}

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Careless", description: "Written in a hurry", version: "1" } }),
);
for (const runner of [
  { name: "block", run: counted((seconds) => `${execSync(`sleep ${Number(seconds)}; printf done`)}`) },
  { name: "mostly-quick", run: counted((text) => (text === "block" ? `${execSync("sleep 18")}` : text.length)) },
  { name: "stuck", timeout: 1000, run: counted(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)) },
  { name: "large", concurrency: 5, run: counted(large) },
  { name: "length", concurrency: 5, run: counted((text) => text.length) },
  { name: "reject", run: counted((text) => void Promise.reject(new Error(`Cannot read ${text}`))) },
  {
    name: "throw-later",
    run: counted((text) => new Promise(() => setImmediate(() => JSON.parse(text)))),
  },
]) {
  node.registerRunner(defineRunner(runner));
}
await node.start();
