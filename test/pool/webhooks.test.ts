import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { type NostrEvent, verifyEvent } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { type Job, JobError } from "../../src/index.js";
import { openMarket, text } from "../nip90/market.js";
import type { FakeClock } from "../support/fake-clock.js";

type Message = ["Event", NostrEvent] | ["Job", Job & { stage: string; results: object[] }];

/** A webhook on loopback. With no status it never answers. */
async function endpoint(status: (message: Message) => number | undefined = () => 204) {
  const taken = new Map<string, Message>();
  const hook = { url: "", status, requests: [] as string[] };
  const server = createServer(async (request, response) => {
    const message = (await json(request).catch(() => undefined)) as Message | undefined;
    if (!message) return;
    hook.requests.push(
      `${request.method} ${request.url} ${request.headers["content-type"]} ${request.headers.authorization}`,
    );
    const code = hook.status(message);
    if (code === 204) taken.set(JSON.stringify(message), message);
    if (code) response.writeHead(code, { location: "/moved" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  hook.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const events = () =>
    [...taken.values()].flatMap(([type, event]) => (type === "Event" && event.kind !== 31990 ? [event] : []));
  const jobs = () => [...taken.values()].flatMap(([type, job]) => (type === "Job" ? [job] : []));
  return Object.assign(hook, { events, jobs });
}

/** Polls a value while advancing the fake clock, so that real sockets get time to work. */
const ticking = <T>(clock: FakeClock, look: () => T) =>
  expect.poll(() => clock.advance(250).then(look), { interval: 5 });

const summary = (hook: Awaited<ReturnType<typeof endpoint>>) => () =>
  [...hook.events().map(({ kind }) => `${kind}`), ...hook.jobs().map(({ stage }) => stage)].sort();
const ONE_JOB = ["5003", "6003", "7000", "queued", "result"];

test("each endpoint gets the request, the answers and the job's stages", async () => {
  const [first, second] = [await endpoint(), await endpoint()];
  const webhooks = [`${first.url.replace("//", "//me:p%40ss@")}/hook?token=1`, second.url];
  const { customer, provider, send, outcomes, clock } = await openMarket({ webhooks });
  const request = await send(customer.request("echo", [text("a")]));
  for (const hook of [first, second]) await ticking(clock, summary(hook)).toEqual(ONE_JOB);
  expect(first.events().every(verifyEvent)).toBe(true);
  expect(first.jobs().find(({ stage }) => stage === "result")).toMatchObject({
    id: request.id,
    runOn: "echo",
    input: [{ data: "a" }],
    results: [{ status: 3, acceptedBy: provider, result: { id: outcomes(request)[0]?.id, content: "[a]" } }],
  });
  expect(new Set(first.requests)).toEqual(new Set([`POST /hook?token=1 application/json Basic ${btoa("me:p@ss")}`]));
});

test.each([
  ["never answers", undefined],
  ["fails", 503],
  ["redirects", 302],
])("an endpoint that %s holds up no job and no other endpoint, and loses nothing over a restart", async (_, code) => {
  const [broken, healthy] = [await endpoint(() => code), await endpoint()];
  const { customer, send, told, clock, lines, start, stop } = await openMarket({
    webhooks: [`${broken.url}/SECRET`, healthy.url],
  });
  expect(told(await send(customer.request("echo")))).toEqual(["[]"]);
  await ticking(clock, summary(healthy)).toEqual(ONE_JOB);
  await ticking(clock, () => lines.join()).toContain(`The webhook ${new URL(broken.url).host}`);
  await stop();
  broken.status = () => 204;
  await start();
  await ticking(clock, summary(broken)).toEqual(ONE_JOB);
  expect(lines.join()).not.toContain("SECRET");
  expect(broken.requests.join()).not.toContain("/moved");
});

test("a message that the endpoint refuses is logged, and takes no other with it", async () => {
  const hook = await endpoint(([type, { kind }]) => (type === "Event" && kind === 6003 ? 413 : 204));
  const { customer, send, clock, lines } = await openMarket({ webhooks: [hook.url] });
  await send(customer.request("echo"));
  await ticking(clock, summary(hook)).toEqual(ONE_JOB.filter((name) => name !== "6003"));
  await ticking(clock, () => lines.join()).toContain("HTTP 413");
});

test("a result that every relay refuses still reaches an endpoint that was away, but not as the stage `result`", async () => {
  const hook = await endpoint(() => 503);
  const { customer, send, told, relay, clock } = await openMarket({ webhooks: [hook.url] });
  relay.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no" : undefined);
  const request = await send(customer.request("echo"));
  await ticking(clock, () => told(request)).toEqual([expect.stringContaining("every relay refused")]);
  hook.status = () => 204;
  await ticking(clock, summary(hook)).toEqual(["5003", "6003", "7000", "7000", "error", "queued"]);
});

test("nothing of an encrypted job is in clear", async () => {
  const hook = await endpoint();
  const { customer, provider, send, clock } = await openMarket({
    webhooks: [hook.url],
    run(ctx) {
      if (ctx.getJobInput()?.type === "job") throw new JobError("SECRET error");
      return "SECRET result";
    },
  });
  const tags = [
    ["param", "run-on", "echo"],
    ["about", "SECRET about"],
    ["output", "SECRET format"],
  ];
  const parent = await send(customer.encryptedRequest(provider, [...tags, text("SECRET input")]));
  await send(customer.encryptedRequest(provider, [...tags, ["i", parent.id, "job"]]));
  await ticking(clock, summary(hook)).toEqual([...ONE_JOB, "5003", "7000", "awaiting-input", "queued", "error"].sort());
  expect(JSON.stringify([hook.events(), hook.jobs()])).not.toMatch(/SECRET |"echo"/);
  expect(hook.jobs().every(({ encrypted, input }) => encrypted && input.length === 0)).toBe(true);
});
