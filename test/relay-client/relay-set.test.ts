import { expect, onTestFinished, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { RelaySet } from "../../src/relay-client/relay-set.js";
import type { Dial } from "../../src/relay-client/socket.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { KIND, rig } from "./rig.js";

const [A, B, OUTSIDE] = ["ws://a.invalid", "ws://b.invalid", "ws://outside.invalid"];
const ALL = { kinds: [KIND] };

/** A set of two relays in memory, and a third relay that answers at every other address. */
function setRig() {
  const { clock, relay: outside, event, within, now } = rig();
  const a = new FaultyRelay({ clock, verify: () => true });
  const b = new FaultyRelay({ clock, verify: () => true });
  const dial: Dial = (url, listener) => (url === A ? a : b).dial(url, listener);
  const relays = new RelaySet([A, B], {
    dial,
    clock,
    log: silentLogger,
    verify: ({ content }) => content === "",
    external: { dial: outside.dial, log: silentLogger },
  });
  onTestFinished(() => relays.close());
  return { clock, a, b, outside, relays, event, within, now };
}

test("a query merges the relays' events, newest first, and a forged copy does not hide the real one", async () => {
  const { a, b, relays, event, within, now } = setRig();
  const [older, newer] = [event({ created_at: now - 1 }), event()];
  a.add({ ...newer, content: "forged" }, older);
  b.add(older, newer);
  expect(await within(SECOND, relays.query(ALL))).toEqual({ events: [newer, older], failures: [] });
});

test.each([
  [{ grace: 2 * SECOND }, "it was slower than the others"],
  [{ timeout: 2 * SECOND }, "no answer within 2 s"],
])("with %o, a silent relay delays a query by that long, and is reported", async (options, reason) => {
  const { b, relays, within } = setRig();
  b.faults.hung = true;
  const query = relays.query(ALL, options);
  expect(await within(1.9 * SECOND, query)).toBe("unsettled");
  expect(await within(0.2 * SECOND, query)).toEqual({ events: [], failures: [{ url: B, reason }] });
});

test("a query that no relay answers gives each one's reason, and an aborted one the signal's", async () => {
  const { a, b, relays, within } = setRig();
  a.faults.refuseFilter = () => "blocked: no scraping";
  b.faults.hung = true;
  await expect(within(2 * SECOND, relays.query(ALL, { timeout: SECOND }))).rejects.toThrow(
    `No relay answered. ${A}: blocked: no scraping. ${B}: no answer within 1 s.`,
  );
  const stop = new AbortController();
  const query = relays.query(ALL, { signal: stop.signal });
  stop.abort(new Error("Enough."));
  await expect(query).rejects.toThrow("Enough.");
});

test("publishing returns at the first relay that accepts, and keeps trying the other", async () => {
  const { clock, b, relays, event, within } = setRig();
  b.faults.refuseEvent = () => "rate-limited: slow down";
  const sent = event();
  expect(await within(10, relays.publish(sent, { grace: 0 }))).toBeUndefined();
  b.faults = {};
  await clock.advance(MINUTE);
  expect(b.stored()).toEqual([sent]);
});

test("a temporary failure is tried five times, and a refusal once", async () => {
  const { a, b, relays, event, within } = setRig();
  a.faults.refuseEvent = () => "rate-limited: slow down";
  b.faults.refuseEvent = () => "blocked: no";
  await expect(within(MINUTE, relays.publish(event()))).rejects.toThrow(
    `No relay took the event. ${A}: rate-limited: slow down. ${B}: blocked: no.`,
  );
  expect([a, b].map(({ received }) => received.filter(([type]) => type === "EVENT").length)).toEqual([5, 1]);
});

test("links to outside relays use their own dial, are limited in number, and close when idle", async () => {
  const { clock, outside, relays, event, within } = setRig();
  await within(SECOND, relays.publish(event(), { urls: [OUTSIDE] }));
  expect(outside.stored()).toHaveLength(1);
  const links = Array.from({ length: 255 }, (_, index) => relays.link(`${OUTSIDE}/${index}`));
  const reused = relays.link(OUTSIDE);
  relays.link(`${OUTSIDE}/last`);
  expect([reused, ...links].filter(({ closed }) => closed)).toEqual([links[0]]);
  await clock.advance(2 * MINUTE);
  relays.closeIdle();
  expect([reused.closed, relays.link(A).closed]).toEqual([true, false]);
});
