import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../src/base/clock.js";
import { LIMITS, TIMING } from "../../src/base/limits.js";
import type { JobContext } from "../../src/index.js";
import { openMarket, text, untilAborted } from "../nip90/market.js";
import { statusOf } from "../support/customer.js";

const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const missing = (index: number) => index.toString(16).padStart(64, "e");

test.each([
  // The customer adds two tags of its own: `run-on` and a nonce.
  ["tags", LIMITS.tagsPerRequest, (count: number) => times(count - 2, () => ["t", "x"])],
  ["inputs", LIMITS.inputsPerJob, (count: number) => times(count, () => text("x"))],
  [
    "relays",
    LIMITS.relaysPerRequest,
    (count: number) => [["relays", ...times(count, (n) => `ws://relay-0.invalid${"/".repeat(n)}`)]],
  ],
])("a request with the most %s is served, and one with more is refused at once", async (unit, limit, tags) => {
  const { customer, send, outcomes, told } = await openMarket();
  expect(outcomes(await send(customer.request("echo", tags(limit))))).toMatchObject([{ kind: 6003 }]);
  expect(told(await send(customer.request("echo", tags(limit + 1))))).toEqual([
    `The request has ${limit + 1} ${unit}; this provider takes ${limit} at most.`,
  ]);
});

test("a request's size is counted in bytes", async () => {
  const { customer, send, told, runs } = await openMarket();
  const request = await send(customer.request("echo", [text("é".repeat(LIMITS.requestBytes / 2))]));
  expect([told(request), runs]).toEqual([
    [expect.stringContaining(`bytes; this provider takes ${LIMITS.requestBytes}`)],
    [],
  ]);
});

test("encryption hides nothing from the limits, and too many relays get no refusal", async () => {
  const { customer, provider, send, outcomes, addRelay } = await openMarket({
    limits: { tagsPerRequest: 9, relaysPerRequest: 2 },
  });
  const theirs = times(3, addRelay);
  const refusalOf = async (tags: string[][]) => {
    const request = await send(customer.encryptedRequest(provider, [["param", "run-on", "echo"], ...tags]));
    return outcomes(request).map((event) => customer.decrypt(event));
  };
  expect(await refusalOf(times(9, () => ["param", "x"]))).toEqual([expect.stringContaining("has 10 tags")]);
  expect(await refusalOf([["relays", ...theirs.map(({ url }) => url)]])).toEqual([
    expect.stringContaining("has 3 relays"),
  ]);
  expect(theirs.map(({ dials }) => dials)).toEqual([0, 0, 0]);
});

test("a customer who names ever new relays has only so many dialled, and another has its own allowance", async () => {
  const { customer, author, send, told, addRelay } = await openMarket({ limits: { relaysPerCustomerHour: 2 } });
  const [first, second, third] = [addRelay(), addRelay(), addRelay()];
  const served = [];
  for (const [who, theirs] of [
    [customer, first],
    [customer, second],
    [customer, third],
    [customer, first],
    [author(), third],
  ] as const) {
    const request = await send(who.request("echo", [["relays", theirs.url]]));
    expect(told(request)).toEqual(["[]"]);
    served.push(told(request, theirs).length);
  }
  expect(served).toEqual([1, 1, 0, 1, 1]);
});

test("a chain may be only so long", async () => {
  const { customer, send, told } = await openMarket({ limits: { chainDepth: 2 } });
  const chain = [customer.request("echo")];
  for (let depth = 0; depth < 3; depth++) chain.push(customer.request("echo", [["i", `${chain.at(-1)?.id}`, "job"]]));
  await send(customer.sign(1, []), ...chain.toReversed());
  expect(chain.flatMap((request) => told(request))).toEqual([
    "[]",
    "[[]]",
    "[[[]]]",
    expect.stringContaining("chains of 2"),
  ]);
});

test("resolved inputs and results may be only so large", async () => {
  const { customer, send, told } = await openMarket({ limits: { resolvedInputBytes: 15, resultBytes: 10 } });
  const parent = await send(customer.request("echo", [text("12345678")]));
  const child = await send(
    customer.request(
      "echo",
      times(2, () => ["i", parent.id, "job"]),
    ),
  );
  const wordy = await send(customer.request("echo", [text("123456789")]));
  expect([parent, child, wordy].flatMap((request) => told(request))).toEqual([
    "[12345678]",
    "The job's input has 20 bytes; this provider's limit is 15.",
    "The result has 11 bytes; this provider's limit is 10.",
  ]);
});

test("feedback stops at its limit, says so, and the result still comes", async () => {
  const run = (ctx: JobContext) => `${times(50, (index) => ctx.progress(`step ${index}`)).length}`;
  const { customer, send, answers, told } = await openMarket({ run, limits: { feedbackPerJob: 5 } });
  const request = await send(customer.request("echo"));
  const progress = answers(request).filter((event) => statusOf(event) === "processing");
  expect([progress.length, told(request)]).toEqual([6, ["50"]]);
  expect(progress.map(({ content }) => content)).toContainEqual(expect.stringContaining("sent its 5 messages"));
});

test("a flood gets its rate and a few refusals, and the other customer is served in its turn", async () => {
  const limits = { requestsPerCustomerMinute: 20, refusalsPerCustomerMinute: 3 };
  const run = () => new Promise((resolve) => clock.after(1000, () => resolve("done")));
  const { customer, author, send, told, relay, clock, runs } = await openMarket({ limits, run, concurrency: 1 });
  await send(customer.request("echo"), ...times(79, () => customer.request("echo")));
  const other = await send(author().request("echo"));
  await clock.advance(MINUTE / 2);
  expect(runs.indexOf(other.id)).toBeOneOf([1, 2, 3]);
  const errors = relay.stored({ kinds: [7000] }).filter((event) => statusOf(event) === "error");
  expect(errors.map(({ content }) => content)).toEqual(times(3, () => expect.stringContaining("20 requests a minute")));
  await clock.advance(MINUTE);
  expect(runs).toHaveLength(21);
  const later = await send(customer.request("echo"));
  await clock.advance(1000);
  expect(told(later)).toEqual(["done"]);
});

test("a full queue refuses, a few times in all however many keys ask, and then takes jobs again", async () => {
  const limits = { openJobs: 2, refusalsPerMinute: 4 };
  const { customer, author, send, told, clock, runs, expiresIn } = await openMarket({ limits, run: untilAborted });
  for (const _ of [1, 2]) await send(customer.request("echo", [expiresIn(20)]));
  const flood = times(20, () => author().request("echo", [expiresIn(20)]));
  for (const request of flood) await send(request);
  expect(flood.flatMap((request) => told(request))).toEqual(times(4, () => expect.stringContaining("queue is full")));
  await clock.advance(30_000);
  const later = await send(customer.request("echo"));
  expect(runs.slice(2)).toEqual([later.id]);
});

test("inputs that do not exist cause no flood of look-ups, and hold up no other customer's", async () => {
  const { customer, author, send, told, relay, clock } = await openMarket({
    limits: { missedLookupsPerCustomerMinute: 30 },
  });
  const [note, flood] = [customer.sign(1, []), times(20, (n) => customer.request("echo", [["i", missing(n), "job"]]))];
  await send(note, ...flood);
  await clock.advance(50_000);
  const lookUps = relay.received.filter(
    ([type, , filter]) => type === "REQ" && JSON.stringify(filter).includes("eeeeeeee"),
  );
  // Look-ups that were in progress when the limit was reached come on top of it.
  expect(lookUps.length).toBeLessThanOrEqual(30 + flood.length);
  expect(told(await send(author().request("echo", [["i", note.id, "event"]])))).toHaveLength(1);
});

test("a job is pruned after a week, and no replay of its request is ever run", async () => {
  const { customer, send, relay, clock, runs, start, stop } = await openMarket();
  const ahead = Math.floor((clock.now() + TIMING.clockSkew) / 1000);
  const request = await send(customer.sign(5003, [["param", "run-on", "echo"]], "", ahead));
  relay.faults.inject = [request];
  const kept = [];
  for (const days of [1.9, 5, 0.2, 1]) {
    await stop();
    await clock.advance(days * DAY);
    const { store } = await start();
    await clock.advance(MINUTE);
    kept.push((await store.read((tables) => tables.jobs.known([request.id]))).size);
  }
  expect([kept, runs]).toEqual([[1, 1, 0, 0], [request.id]]);
});
