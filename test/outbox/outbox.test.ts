import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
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
const letter = (name: string, destinations: string[]): OutboxMessage => ({
  events: [event(name), event(`after ${name}`)],
  destinations,
  priority: "outcome",
  job: name,
});

/** Its destinations are named for what they do. */
function outboxOn(store: Store, mended = false) {
  const sent: Record<string, NostrEvent[]> = {};
  async function deliver(destination: string, event: NostrEvent): Promise<PublishResult> {
    sent[destination] = [...(sent[destination] ?? []), event];
    if (mended || destination === "takes") return { status: "accepted" };
    if (destination === "hangs") return new Promise(() => {});
    return { status: destination === "defers" ? "retry" : "refused", reason: AWKWARD };
  }
  const transport = { deliver, isOwn: () => true };
  const outbox = new Outbox({
    store,
    transport,
    clock: systemClock,
    log: recordingLog().log,
    sign: async (event) => identity.sign(event).sig,
  });
  onTestFinished(() => outbox.close());
  const post = (...letters: OutboxMessage[]) => store.write((tx) => outbox.enqueue(tx, letters));
  const contents = (destination: string) => () => sent[destination]?.map(({ content }) => content) ?? [];
  return { outbox, sent, post, contents };
}

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("what a failed transaction posted is never sent", async () => {
    const { store } = await openStore(await fresh());
    const { outbox, post, contents } = outboxOn(store);
    const failing = store.write(async (tx) => {
      await outbox.enqueue(tx, [letter("undone", ["takes"])]);
      throw new Error("undone");
    });
    await expect(failing).rejects.toThrow("undone");
    await outbox.start();
    await post({ ...letter(AWKWARD, ["takes"]), job: undefined });
    await expect.poll(contents("takes")).toEqual([AWKWARD, `after ${AWKWARD}`]);
  });

  test("the next process sends the same events to those that lack them, and a sequel only after its event", async () => {
    const { store } = await openStore(await fresh());
    const first = outboxOn(store);
    await first.post(letter("a", ["hangs", "defers", "takes"]));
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

  test("a result is undeliverable once, and only when every destination has refused it", async () => {
    const { store } = await openStore(await fresh());
    const { outbox, post, contents } = outboxOn(store);
    await post(
      letter("lost", ["refuses", "refuses too"]),
      letter("taken", ["refuses", "takes"]),
      letter("open", ["refuses", "defers"]),
    );
    await expect.poll(() => outbox.idle).toBe(true);
    const take = () => store.write((tx) => tx.outbox.takeUndeliverable());
    await expect.poll(take).toEqual(new Map([["lost", AWKWARD]]));
    expect([await take(), contents("refuses")()]).toEqual([new Map(), ["lost", "taken", "open"]]);
  });

  test("a backlog of more than one window is sent whole", async () => {
    const { store } = await openStore(await fresh());
    const { post, contents } = outboxOn(store);
    await post(...Array.from({ length: 300 }, (_, index) => letter(`${index}`, ["takes"])));
    await expect.poll(() => new Set(contents("takes")()).size).toBe(600);
  });
});
