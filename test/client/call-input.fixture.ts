import type { Client, Job } from "../../src/client/index.js";

declare const client: Client;
declare const job: Job;

const sockets = {
  in: {
    text: { type: "string", required: true },
    more: { type: "array", items: { type: "string" } },
    times: { type: "integer", default: 1 },
    mode: { enum: ["a", "b"] },
  },
} as const;
const action = await client.find<typeof sockets>("shout");

await client.call(action, { text: "a" });
await client.call(action, { text: job, more: ["a", job], times: 2, mode: "b" });
await client.call(await client.find("untyped"), { anything: [1, job] });
// @ts-expect-error
await client.call(action, {});
// @ts-expect-error
await client.call(action, { text: "a", times: "2" });
// @ts-expect-error
await client.call(action, { text: "a", mode: "c" });
// @ts-expect-error
await client.call(action, { text: "a", txet: "a" });
