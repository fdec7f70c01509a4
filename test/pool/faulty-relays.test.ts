import { expect, test } from "vitest";
import { POOL_PRESENCE } from "../../src/pool/admin/rival-detector.js";
import { openMarket, text } from "../nip90/market.js";
import { statusOf } from "../support/customer.js";
import type { Faults } from "../support/faulty-relay.js";

const TEMPORARY: [string, Faults][] = [
  ["resets connections", { handshake: "reset" }],
  ["hangs in the handshake", { handshake: "hang" }],
  ["answers with HTTP 429", { handshake: "429" }],
  ["hangs", { hung: true }],
  ["rate-limits", { refuseEvent: () => "rate-limited: slow down", refuseFilter: () => "rate-limited: slow down" }],
  ["fails for a reason of its own", { refuseEvent: () => "error: disk full" }],
  ["refuses by NOTICE alone", { noticeFilter: () => "not now" }],
  ["has no subscription to spare", { subscriptionCap: 0 }],
];

const PERMANENT: [string, Faults][] = [
  ["asks for NIP-42", { auth: "required" }],
  ["never sends OK", { noOk: true }],
  ["sends garbage", { garbage: true }],
  ["sends forged copies first", { forge: true }],
  ["sends no EOSE for a limit of 0", { noEoseForLimitZero: true }],
  ["allows two subscriptions", { subscriptionCap: 2 }],
  ["caps a backlog", { backlogCap: 3 }],
];

test.each(TEMPORARY)("a relay that %s for a while costs no job, and does not slow the other", async (_, faults) => {
  const { customer, send, outcomes, relays, clock, runs } = await openMarket({ relays: 2 });
  const [healthy, faulty] = relays;
  faulty.faults = faults;
  faulty.restart();
  const there = customer.request("echo");
  faulty.add(there);
  const here = await send(customer.request("echo"));
  expect(outcomes(here)).toHaveLength(1);
  // This is longer than the subscription's overlap, so the request is found only if the cursor has not moved.
  await clock.advance(360_000);
  faulty.faults = {};
  await clock.advance(60_000);
  for (const request of [here, there]) {
    expect(outcomes(request, faulty)).toHaveLength(1);
    expect(outcomes(request, faulty)).toEqual(outcomes(request, healthy));
  }
  expect(runs).toHaveLength(2);
});

test.each(PERMANENT)("a relay that %s is served, backlog and all", async (_, faults) => {
  const { customer, send, told, relay, clock, runs, start, stop } = await openMarket();
  await stop();
  relay.faults = faults;
  const requests = [];
  for (let index = 0; index < 8; index++) {
    requests.push(await send(customer.request("echo", [text(`${index}`)])));
    await clock.advance(500);
  }
  await start();
  requests.push(await send(customer.request("echo", [text("8")])));
  await clock.advance(40_000);
  expect(requests.map((request) => told(request))).toEqual(requests.map((_, index) => [`[${index}]`]));
  expect(runs).toHaveLength(9);
});

test.each(["restart", "goHalfOpen", "closeSubscriptions", "forgetSubscriptions"] as const)(
  "%s costs no job, even after a request from the future",
  async (disruption) => {
    const { customer, send, told, relay, clock, runs } = await openMarket();
    await send(customer.sign(5003, [["param", "run-on", "echo"]], "", Math.floor(clock.now() / 1000) + 800));
    relay[disruption]();
    const request = await send(customer.request("echo"));
    await clock.advance(60_000);
    expect([told(request), runs.length]).toEqual([["[]"], 2]);
  },
);

test("a relay that rate-limits events gets every result before the rest of the feedback", async () => {
  const { customer, send, relay, clock } = await openMarket();
  let [tokens, taken] = [1, [] as number[]];
  relay.faults.refuseEvent = ({ kind }) => {
    if (kind === POOL_PRESENCE) return undefined;
    if (tokens === 0) return "rate-limited: slow down";
    tokens--;
    taken.push(kind);
  };
  await send(customer.request("echo"), ...Array.from({ length: 11 }, () => customer.request("echo")));
  for (let refill = 0; refill < 13; refill++) {
    tokens = 2;
    await clock.advance(10_000);
  }
  expect(taken).toEqual([...Array(12).fill(6003), ...Array(12).fill(7000)]);
});

test.each(["strfry", "nostr-rs-relay", "close-1009", "notice-1009", "hang-up"] as const)(
  "a result that every relay finds too large (%s) becomes one error that says so",
  async (manner) => {
    const { customer, send, answers, relays, clock } = await openMarket({ relays: 2, run: () => "x".repeat(140_000) });
    for (const relay of relays) relay.faults.sizeLimit = { bytes: 65_536, manner };
    const request = await send(customer.request("echo"));
    relays[1].add(request);
    await clock.advance(30_000);
    for (const relay of relays) {
      expect(answers(request, relay).map((event) => [statusOf(event), event.content])).toEqual([
        ["error", expect.stringMatching(/every relay refused its result.*(too large|max size)/)],
      ]);
    }
  },
);

test("a result that one of the customer's relays refuses and another may yet take is not replaced", async () => {
  const { customer, send, told, relays, clock } = await openMarket({ relays: 2 });
  relays[0].faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results here" : undefined);
  relays[1].faults.refuseEvent = () => "rate-limited: slow down";
  const request = await send(customer.request("echo"));
  relays[1].add(request);
  await clock.advance(20_000);
  relays[1].faults = {};
  await clock.advance(20_000);
  expect(relays.map((relay) => told(request, relay))).toEqual([[], ["[]"]]);
});

test("a soak of faults leaves as many timers, connections and subscriptions as there were", async () => {
  const { customer, send, told, relays, addRelay, clock, stop } = await openMarket({ relays: 2 });
  const theirs = addRelay();
  const warnings: Error[] = [];
  const warn = (warning: Error) => warnings.push(warning);
  process.on("warning", warn);
  const countResources = () => [
    clock.pending,
    ...[...relays, theirs].flatMap((one) => [one.connections, one.subscriptions]),
  ];
  const before = countResources();
  const requests = [];
  const disruptions = ["restart", "goHalfOpen", "closeSubscriptions", "forgetSubscriptions"] as const;
  for (const [index, [, faults]] of [...TEMPORARY, ...PERMANENT, ...TEMPORARY].entries()) {
    for (const relay of [index % 2 ? relays[1] : relays[0], theirs]) {
      relay.faults = faults;
      relay[disruptions[index % 4] ?? "restart"]();
    }
    const note = await send(customer.sign(1, []));
    relays[1].add(note);
    requests.push(
      await send(
        customer.request("echo", [
          ["i", note.id, "event"],
          ["relays", theirs.url],
        ]),
      ),
    );
    await clock.advance(15_000);
    for (const relay of [...relays, theirs]) relay.faults = {};
  }
  await clock.advance(900_000);
  process.off("warning", warn);
  expect(requests.map((request) => told(request).length)).toEqual(requests.map(() => 1));
  // Node warns when listeners pile up on an emitter.
  expect([countResources(), warnings]).toEqual([before, []]);
  await stop();
  expect(countResources()).toEqual(before.map(() => 0));
});
