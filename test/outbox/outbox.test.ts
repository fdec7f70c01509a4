import { describe, expect, onTestFinished, test } from "vitest";
import { DAY, systemClock } from "../../src/base/clock.js";
import { TIMING } from "../../src/base/limits.js";
import type { NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";
import { Outbox, type OutboxMessage } from "../../src/outbox/outbox.js";
import type { PublishResult } from "../../src/relay-client/relay-link.js";
import type { Store } from "../../src/store/store.js";
import { AWKWARD, DATABASES, openStore } from "../store/rig.js";
import { recordingLog } from "../support/rig.js";

const identity = new Identity(new Uint8Array(32).fill(1));
const event = (content: string) => identity.hash({ kind: 1, created_at: 1, tags: [], content });
const message = (name: string, destinations: string[]): OutboxMessage => ({
  events: [event(name), event(`after ${name}`)],
  destinations,
  priority: "outcome",
  result: { job: name, duration: 0, billed: false, customerRelays: destinations },
});

/** An outbox whose destinations behave as they are named: `takes`, `hangs`, `defers`, and any other refuses. */
function outboxOn(store: Store, allAccept = false, webhooks: string[] = []) {
  const sent: Record<string, NostrEvent[]> = {};
  async function deliver(destination: string, event: NostrEvent): Promise<PublishResult> {
    sent[destination] = [...(sent[destination] ?? []), event];
    if (allAccept || destination === "takes") return { status: "accepted" };
    if (destination === "hangs") return new Promise(() => {});
    return { status: destination === "defers" ? "retry" : "refused", reason: AWKWARD };
  }
  const transport = { deliver, holds: async () => false, isOwn: () => true };
  const outbox = new Outbox({
    store,
    transport,
    webhooks,
    clock: systemClock,
    log: recordingLog().log,
    sign: async (event) => identity.sign(event).sig,
  });
  onTestFinished(() => outbox.close());
  const enqueue = (...messages: OutboxMessage[]) => store.write((tx) => outbox.enqueue(tx, messages));
  const contents = (destination: string) => () => sent[destination]?.map(({ content }) => content) ?? [];
  return { outbox, sent, enqueue, contents };
}

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("what a failed transaction enqueued is never sent", async () => {
    const { store } = await openStore(await fresh());
    const { outbox, enqueue, contents } = outboxOn(store);
    const failing = store.write(async (tx) => {
      await outbox.enqueue(tx, [message("undone", ["takes"])]);
      throw new Error("undone");
    });
    await expect(failing).rejects.toThrow("undone");
    await outbox.start();
    await enqueue({ ...message(AWKWARD, ["takes"]), result: undefined });
    await expect.poll(contents("takes")).toEqual([AWKWARD, `after ${AWKWARD}`]);
  });

  test("the next process sends the same events to those that lack them, and a follow-up only after its event", async () => {
    const { store } = await openStore(await fresh());
    const first = outboxOn(store);
    await first.enqueue(message("a", ["hangs", "defers", "takes"]));
    await expect.poll(first.contents("takes")).toEqual(["a", "after a"]);
    await expect.poll(() => first.contents("defers")().slice(0, 2)).toEqual(["a", "a"]);
    first.outbox.close();
    const next = outboxOn(store, true);
    await next.outbox.start();
    for (const to of ["hangs", "defers"]) await expect.poll(next.contents(to)).toEqual(["a", "after a"]);
    expect(next.sent.takes).toBeUndefined();
    expect(next.sent.hangs?.[0]?.id).toBe(first.sent.hangs?.[0]?.id);
    expect(next.sent.hangs?.every((event) => verifyEvent(event))).toBe(true);
  });

  test("a result is undeliverable only when every destination has refused it", async () => {
    const { store } = await openStore(await fresh());
    const { outbox, enqueue, contents } = outboxOn(store);
    await enqueue(
      message("lost", ["refuses", "refuses too"]),
      message("taken", ["refuses", "takes"]),
      message("open", ["refuses", "defers"]),
    );
    await expect.poll(() => outbox.idle).toBe(true);
    const exhausted = () => store.write((tx) => tx.deliveries.exhausted(10));
    const failed = async () => {
      const letters = await exhausted();
      return (
        await Promise.all(letters.map(({ letter: id }) => store.write((tx) => tx.deliveries.lockFailed(id))))
      ).filter(Boolean);
    };
    const refusals = ["refuses", "refuses too"].map((destination) => ({
      destination,
      cause: "refused",
      reason: AWKWARD,
    }));
    await expect.poll(failed).toEqual([{ letter: event("lost").id, job: "lost", refusals }]);
    expect(contents("refuses")()).toEqual(["lost", "taken", "open"]);
  });

  test("a failed result can be sent to one more destination", async () => {
    const { store } = await openStore(await fresh());
    const { outbox, enqueue, contents } = outboxOn(store);
    await enqueue(message("a", ["refuses"]));
    await expect.poll(() => store.write((tx) => tx.deliveries.exhausted(10))).toHaveLength(1);
    await store.write((tx) => tx.deliveries.addDestination(event("a").id, "takes", tx.now, tx.now + DAY));
    await outbox.sweep();
    await expect.poll(contents("takes")).toEqual(["a", "after a"]);
    await expect.poll(() => store.write((tx) => tx.deliveries.isPending(event("a").id))).toBe(false);
  });

  test("a large event is stored once for all destinations, and only so many bytes are in flight to each", async () => {
    const { store, database } = await openStore(await fresh());
    const { enqueue, contents } = outboxOn(store);
    const destinations = ["takes", "hangs", "refuses"];
    const texts = Array.from({ length: 6 }, (_, index) => `${index}`.padEnd(1_000_000));
    await enqueue(
      ...texts.map((text): OutboxMessage => ({ events: [event(text)], destinations, priority: "outcome" })),
    );
    const stored = async () => {
      const text = "select length(item) as size from outbox_items union all select length(events) from outbox";
      const rows = await database.read((sql) => sql.all<{ size: number }>(text));
      return Math.round(rows.reduce((sum, { size }) => sum + size, 0) / 1_000_000);
    };
    expect(await stored()).toBe(6);
    await expect.poll(() => contents("takes")().length).toBe(6);
    expect(contents("takes")().sort().join() === texts.join()).toBe(true);
    expect(contents("hangs")()).toHaveLength(2);
    await store.write((tx) => tx.outbox.prune(tx.now + DAY));
    expect(await stored()).toBe(0);
  });

  test("writes that state their size share a transaction only up to 4 MB", async () => {
    const { store } = await openStore(await fresh());
    const groups: number[] = [];
    const write = store.batch<number, void>(
      async (_, sizes) => void groups.push(sizes.length),
      (megabytes) => megabytes * 1_000_000,
    );
    await Promise.all([1, 1, 1, 1, 1, 9, 0].map((megabytes) => write(megabytes)));
    expect(groups).toEqual([4, 1, 1, 1]);
  });

  test("a backlog of more than one window is sent whole", async () => {
    const { store } = await openStore(await fresh());
    const { enqueue, contents } = outboxOn(store);
    await enqueue(...Array.from({ length: 300 }, (_, index) => message(`${index}`, ["takes"])));
    await expect.poll(() => new Set(contents("takes")()).size).toBe(600);
  });
});

test("a message is kept for its ttl or else a day, and a webhook's copy for as long as jobs are", async () => {
  const { store, database } = await openStore();
  const { outbox } = outboxOn(store, false, ["http://127.0.0.1/hook"]);
  outbox.close(); // So that the rows are stored, but nothing is sent.
  const now = await store.write(async (tx) => {
    await outbox.enqueue(tx, [{ ...message("a", ["brief"]), ttl: 1000 }, message("b", ["default"])]);
    return tx.now;
  });
  const text = "select distinct expires_at - $1 as ttl from outbox order by destination";
  expect(await database.read((sql) => sql.all(text, now))).toEqual(
    [1000, DAY, TIMING.retention].map((ttl) => ({ ttl })),
  );
});
