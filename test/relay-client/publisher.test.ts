import { expect, test } from "vitest";
import { rig } from "./rig.js";

const accepted = { status: "accepted" };
const refused = (words: string) => ({ status: "refused", reason: expect.stringContaining(words) });
const retry = (words: string) => ({ status: "retry", reason: expect.stringContaining(words) });

test("connects on first use, and sends an id once however often it is published at once", async () => {
  const { link, relay, event } = rig();
  expect([relay.dials, link.connected]).toEqual([0, false]);
  const sent = event();
  expect(await Promise.all([link.publish(sent), link.publish(sent)])).toEqual([accepted, accepted]);
  expect(relay.received).toEqual([["EVENT", sent]]);
  expect(link.connected).toBe(true);
});

test.each([
  ["duplicate: have it", "accepted"],
  ["invalid: tag val too large", "refused"],
  ["invalid: event expired", "refused"],
  ["ERROR: invalid: created_at too late", "refused"],
  ["blocked: no", "refused"],
  ["restricted: members only", "refused"],
  ["pow: difficulty 1 is less than 30", "refused"],
  ["error: event too large", "refused"],
  ["rate-limited: slow down, please", "retry"],
  ["blocked: rate limit exceeded", "retry"],
  ["error: could not connect to the database", "retry"],
  ["words of its own", "retry"],
])("takes %j as %s", async (reason, status) => {
  const { link, relay, event } = rig();
  relay.faults.refuseEvent = () => reason;
  expect((await link.publish(event())).status).toBe(status);
});

test.each([
  ["reset", "hang up"],
  ["429", "429"],
  ["hang", "no handshake"],
] as const)("asks for a retry when the handshake ends in %s", async (fault, words) => {
  const { link, relay, event, within } = rig();
  relay.faults.handshake = fault;
  expect(await within(10_000, link.publish(event()))).toEqual(retry(words));
  relay.faults = {};
  expect(await within(5000, link.publish(event()))).toEqual(accepted);
});

test("accepts what a relay stores without an OK, with one query for all, and nothing else", async () => {
  const { link, relay, event, events, within } = rig();
  relay.faults = { noOk: true, refuseEvent: ({ content }) => (content ? "error: lost" : undefined) };
  const receipts = await within(5000, Promise.all(events(256).map((event) => link.publish(event))));
  expect(receipts).toEqual(Array(256).fill(accepted));
  expect(relay.received.filter(([type]) => type === "REQ")).toHaveLength(2);
  expect(await within(5000, link.publish(event({ content: "lose me" })))).toEqual(retry("no OK"));
});

test("asks for a retry on a half-open connection, and replaces the connection", async () => {
  const { link, relay, event, clock, within } = rig();
  await link.publish(event());
  relay.goHalfOpen();
  const sent = event();
  expect(await within(10_000, link.publish(sent))).toEqual(retry("no OK"));
  await clock.advance(5000);
  expect(await within(500, link.publish(sent))).toEqual(accepted);
});

test.each(["strfry", "nostr-rs-relay", "close-1009", "notice-1009", "hang-up"] as const)(
  "refuses only the oversized events, in the manner of %s",
  async (manner) => {
    const { link, relay, events, clock } = rig();
    relay.faults.sizeLimit = { bytes: 131_072, manner };
    // Sizes are in bytes: the first large one has fewer characters than the last, which fits.
    const contents = ["", "€".repeat(50_000), "", "x".repeat(140_000), "x".repeat(120_000)];
    const outcomes = events(5, (index) => ({ content: contents[index] })).map(async (event) => {
      for (;;) {
        const { status } = await link.publish(event);
        if (status !== "retry") return status;
      }
    });
    await clock.advance(60_000);
    expect(await Promise.all(outcomes)).toEqual(["accepted", "refused", "accepted", "refused", "accepted"]);
  },
);

test("does not blame an event for an oversized REQ", async () => {
  const { link, relay, event, events, within } = rig();
  relay.faults.sizeLimit = { bytes: 1000, manner: "close-1009" };
  const query = link.query({ ids: events(100).map(({ id }) => id) }).catch(() => {});
  expect(await within(0, link.publish(event()))).toEqual(retry("1009"));
  await query;
});

test("authenticates once for all that was refused, and again on a new connection", async () => {
  const { link, relay, event, events, within, clock } = rig();
  relay.faults.auth = "required";
  const answers = () => relay.received.filter(([type]) => type === "AUTH");
  expect(await Promise.all(events(3).map((event) => link.publish(event)))).toEqual(Array(3).fill(accepted));
  expect(answers()).toHaveLength(1);
  relay.restart();
  await clock.advance(0);
  expect(await within(500, link.publish(event()))).toEqual(accepted);
  expect(answers()).toHaveLength(2);
});

test.each([
  ["rejected", {}, refused("not a member")],
  ["no-challenge", {}, refused("no challenge")],
  ["required", { sign: undefined }, refused("no key")],
  ["required", { sign: () => Promise.reject(new Error("signer away")) }, retry("signer away")],
  ["required", { sign: () => new Promise<never>(() => {}) }, retry("not done")],
] as const)("settles when authentication cannot be had (%s, case %#)", async (auth, options, receipt) => {
  const { link, relay, event, within } = rig(options);
  relay.faults.auth = auth;
  expect(await within(5000, link.publish(event()))).toEqual(receipt);
});

test("settles when the link is closed, before or after", async () => {
  const { link, relay, event } = rig();
  relay.faults.hung = true;
  const receipt = link.publish(event());
  link.close();
  expect([await receipt, await link.publish(event())]).toEqual([retry("closed"), retry("closed")]);
});
