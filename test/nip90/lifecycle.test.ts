import { verifyEvent } from "nostr-tools";
import { expect, test } from "vitest";
import { toEvent } from "../../src/nostr/event.js";
import { statusOf } from "../support/customer.js";
import { openMarket, text, untilAborted } from "./market.js";

test.each([5000, 5300, 5999])("kind %i gets a signed result of its own kind, and then success", async (kind) => {
  const { customer, send, answers, outcomes } = await openMarket({ kind });
  const request = await send(customer.sign(kind, [["i", "a"], ["i"], ["relays"], ["bid", "", "", ""]]));
  const [result] = outcomes(request);
  expect(result).toMatchObject({ kind: kind + 1000, content: "[a]" });
  expect(result?.tags).toEqual(
    expect.arrayContaining([
      ["e", request.id],
      ["p", customer.pubkey],
      ["i", "a"],
      ["request", JSON.stringify(toEvent(request))],
    ]),
  );
  expect(answers(request).map(statusOf).sort()).toEqual(["success", undefined]);
  expect(answers(request).every(verifyEvent)).toBe(true);
});

test("a cancellation that arrives before its request holds, across a restart too", async () => {
  const { customer, send, answers, relays, runs, clock, start, stop } = await openMarket({ relays: 2 });
  const request = customer.request("echo");
  await send(customer.sign(5, [["e", request.id]]));
  await stop();
  await start();
  relays[1].add(request);
  await clock.advance(5000);
  expect([runs, answers(request, relays[1])]).toEqual([[], []]);
});

test("a cancellation ends a queued job in silence, and aborts a running one", async () => {
  const { customer, send, told, answers, runs } = await openMarket({ run: untilAborted, concurrency: 1 });
  const running = await send(customer.request("echo"));
  const queued = await send(customer.request("echo"));
  const next = await send(customer.request("echo"));
  await send(
    customer.sign(5, [
      ["e", queued.id],
      ["k", "5003"],
    ]),
  );
  await send(customer.sign(5, [["e", running.id]]));
  expect([told(running), answers(queued)]).toEqual([["The job was cancelled by its customer."], []]);
  expect(runs).toEqual([running.id, next.id]);
});

test("strangers' deletions, feedback and results change nothing, nor does a forged deletion", async () => {
  let finish = (_: string) => {};
  const run = () => new Promise((resolve) => (finish = resolve));
  const { customer, author, send, told, relays, clock } = await openMarket({ run, relays: 2 });
  const [stranger, request] = [author(), customer.request("echo")];
  const about = [
    ["e", request.id],
    ["p", customer.pubkey],
  ];
  const meddle = () => {
    relays[1].add({ ...stranger.sign(5, about), pubkey: customer.pubkey });
    const feedback = ["processing", "error", "success"].map((status) =>
      stranger.sign(7000, [["status", status], ...about]),
    );
    return send(stranger.sign(5, about), stranger.sign(6003, about, "lies"), ...feedback);
  };
  await meddle();
  await send(request);
  await meddle();
  finish("true");
  await clock.advance(100);
  expect(told(request)).toEqual(["true"]);
});

test("expiry aborts a running job with an error, and ends a waiting one in silence", async () => {
  const { customer, send, told, answers, runs, clock, expiresIn } = await openMarket({
    run: untilAborted,
    concurrency: 1,
  });
  const running = await send(customer.request("echo", [expiresIn(30)]));
  const queued = await send(customer.request("echo", [expiresIn(20)]));
  await clock.advance(32_000);
  expect(told(running)).toEqual(["The request expired before the job was done."]);
  expect([answers(queued), runs]).toEqual([[], [running.id]]);
});

test("requests that are expired, forged, another's or for another runner are left alone", async () => {
  const { customer, author, provider, relay, start, stop, runs, expiresIn } = await openMarket();
  const other = ["p", author().pubkey];
  const shared = customer.request("echo", [other, ["p", provider.toUpperCase()]]);
  await stop();
  relay.faults.inject = [
    customer.request("echo", [expiresIn(-1)]),
    { ...customer.request("echo"), content: "changed" },
    customer.request("echo", [other]),
    customer.request("echo-2"),
    shared,
  ];
  await start();
  expect(runs).toEqual([shared.id]);
  expect(relay.stored({ kinds: [6003, 7000] })).toHaveLength(2);
});

test.each([
  [-7200, -7200],
  [-120, 0],
  [120, 120],
  [7200, 7200],
])("a customer whose clock is off by %i s gets a result dated %i s from now", async (offset, lead) => {
  const { customer, send, outcomes, clock } = await openMarket();
  const now = Math.floor(clock.now() / 1000);
  const request = await send(customer.sign(5003, [["param", "run-on", "echo"], text("a")], "", now + offset));
  expect(outcomes(request)).toMatchObject([{ content: "[a]", created_at: now + lead }]);
});
