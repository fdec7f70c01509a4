import fc from "fast-check";
import { generateSecretKey, type NostrEvent } from "nostr-tools";
import { describe, expect, test } from "vitest";
import { recordEvent } from "../../runners/feed/record-event.js";
import { Trends } from "../../runners/feed/trends.js";
import { FeedRunner } from "../../runners/index.js";
import { Identity } from "../../src/nostr/identity.js";
import { Author, Customer } from "../support/customer.js";
import { startRig } from "../support/rig.js";

describe("the index", () => {
  const NOW = 2_000_000_000;
  const HOUR = 3600;
  const hex = (number: number) => number.toString(16).padStart(64, "0");
  const event = (kind: number, id: number, author: number, age: number, tags: string[][], content = "") => ({
    ...{ kind, tags, content, sig: "" },
    ...{ id: hex(id), pubkey: hex(author), created_at: NOW - age },
  });
  const note = (id: number, age = 0, content = "", tags: string[][] = []) => event(1, id, 99, age, tags, content);
  const vote = (kind: number, target: number, voter: number, age = 0, content = "") =>
    event(kind, 1e6, voter, age, [["e", hex(target)]], content);

  function rank(
    events: NostrEvent[],
    { terms = [] as string[], count = 10, trends = new Trends(100), now = NOW } = {},
  ) {
    for (const one of events) recordEvent(trends, one, NOW);
    return trends.top({ now, count, terms, except: new Set() }).map((id) => Number.parseInt(id, 16));
  }

  test.each([
    ["a repost over a reply over a reaction", [vote(7, 1, 1), vote(1, 2, 1), vote(6, 3, 1)], [3, 2, 1]],
    [
      "two people over one who repeats",
      [vote(7, 3, 1), vote(7, 3, 2), ...[2, 1, 0].map((age) => vote(7, 2, 1, age))],
      [3, 2, 1],
    ],
    ["a new reaction over a repost of 12 hours ago", [vote(7, 3, 1), vote(6, 2, 1, 12 * HOUR)], [3, 2, 1]],
    ["no dislike, and no vote of the author's", [vote(7, 3, 1, 0, "-"), vote(6, 2, 99)], [1, 2, 3]],
    ["no vote from the future", [vote(6, 3, 1, -HOUR)], [1, 2, 3]],
    ["no vote for a note that it has not seen", [vote(6, 4, 1)], [1, 2, 3]],
  ])("counts %s, in whatever order they come", (_, votes, order) => {
    const events = [note(1, 13 * HOUR), note(2, 14 * HOUR), note(3, 15 * HOUR), ...votes];
    const shuffled = fc.shuffledSubarray(events, { minLength: events.length });
    fc.assert(
      fc.property(shuffled, (some) => void expect(rank(some)).toEqual(order)),
      { seed: 1, numRuns: 15 },
    );
  });

  test("drops a note that its author deletes, or that is a day old", () => {
    const events = [note(1), note(2, 1), note(3, 23 * HOUR), vote(5, 1, 99), vote(5, 2, 1), note(1)];
    expect(rank(events)).toEqual([2, 3]);
    expect(rank(events, { now: NOW + 2 * HOUR })).toEqual([2]);
  });

  test("finds a topic among hashtags and whole words", () => {
    const events = [note(1, 1, "I like ART."), note(2, 2, "", [["t", "Art"]]), note(3, 3, "party https://a.b/art")];
    expect(rank(events, { terms: ["art"] })).toEqual([1, 2]);
    expect(rank(events, { terms: ["art", "like"] })).toEqual([1]);
  });

  test("gives the same notes from its leaders as from a pass over all", () => {
    const trends = new Trends(1500);
    const steps = fc.sample(fc.tuple(fc.constantFrom(1, 1, 5, 6, 7), fc.noBias(fc.nat(2000))), {
      seed: 1,
      numRuns: 3000,
    });
    steps.forEach(([kind, id], step) => {
      recordEvent(trends, kind === 1 ? note(id, step * 7) : vote(kind, id, 97 + (step % 3), step * 7 + 3), NOW);
      if (step % 50 > 0) return;
      const count = 1 + (step % 37);
      expect(rank([], { trends, count })).toEqual(rank([], { trends, count: 2000 }).slice(0, count));
    });
  });

  test("stays within its capacity, and keeps the highest", () => {
    const trends = new Trends(100);
    const notes = Array.from({ length: 300 }, (_, index) => note(index + 2, 300 - index, "word"));
    const strays = notes.map((_, index) => vote(6, 5000 + index, 1));
    expect(rank([note(1, HOUR), vote(7, 1, 1), ...notes, ...strays], { trends, count: 3 })).toEqual([1, 301, 300]);
    expect(rank([], { trends, terms: ["word"], count: 2000 }).length).toBeLessThanOrEqual(100);
    expect(trends.size).toBeLessThanOrEqual(111);
  });
});

describe("the runner", () => {
  async function open(limits = {}) {
    const rig = await startRig({ limits });
    const { customer } = rig;
    const now = Math.floor(Date.now() / 1000);
    const post = (content: string, age: number) => customer.publish(customer.sign(1, [], content, now - age));
    const idsIn = ({ content }: NostrEvent) => JSON.parse(content).map(([, id]: string[]) => id);
    const read = async (request: NostrEvent) => idsIn(await customer.ask(request));
    const start = async () => {
      const { lines } = await rig.join([new FeedRunner()]);
      await expect.poll(() => lines.join()).toContain("has read the relays' last day");
    };
    return { ...rig, post, read, start };
  }

  test("answers from stored and new events, and pages without repeats while ranks move", async () => {
    const { customer, relay, post, read, start } = await open();
    const [a, b, c] = [await post("Cats", 1000), await post("Dogs", 2000), await post("More cats", 3000)];
    await start();
    const one = ["param", "max_results", "1"];
    const first = customer.sign(5300, [["param", "user", customer.pubkey], one]);
    expect(await customer.ask(first)).toMatchObject({ kind: 6300, content: JSON.stringify([["e", a.id, relay.url]]) });

    await customer.publish(new Author().sign(7, [["e", c.id]], "+"));
    await expect.poll(() => read(customer.sign(5300, []))).toEqual([c.id, a.id, b.id]);
    expect(await read(customer.sign(5300, [["i", "#CATS"]]))).toEqual([c.id, a.id]);
    const second = customer.sign(5300, [["i", first.id, "event"], one]);
    expect(await read(second)).toEqual([c.id]);
    expect(await read(customer.sign(5300, [["param", "cursor", second.id]]))).toEqual([b.id]);

    const other = await Customer.connect(relay.url);
    expect((await other.ask(other.sign(5300, [["param", "cursor", second.id]]))).content).toContain("Start again");
  });

  test("counts every reaction of a burst that is larger than its subscription's buffer", async () => {
    const { customer, post, read, start } = await open({ unreadEventBytes: 100_000 });
    const notes = await Promise.all(Array.from({ length: 40 }, (_, at) => post("A note", 2000 - at)));
    const older = notes.slice(0, 20).map(({ id }) => id);
    await start();
    // The burst must meet a live subscription. The backfill is over, so only that can bring this note.
    const { id } = await post("A new note", 0);
    await expect
      .poll(() => read(customer.sign(5300, [["param", "max_results", "99"]])), { interval: 200 })
      .toContain(id);
    const voter = new Identity(generateSecretKey());
    const created_at = Math.floor(Date.now() / 1000);
    // Each older note has one reaction, among many to a note that the feed does not have.
    const reactions = Array.from({ length: 2000 }, (_, at) =>
      voter.sign({ kind: 7, tags: [["e", older[(at - 99) / 100] ?? "0".repeat(64)]], content: `${at}`, created_at }),
    );
    await Promise.all(reactions.map((reaction) => customer.publish(reaction)));
    const top = () => read(customer.sign(5300, [["param", "max_results", "20"]]));
    await expect.poll(async () => (await top()).sort(), { interval: 500, timeout: 50_000 }).toEqual(older.sort());
  });

  test("reads a day that is more than a pool gives at once", async () => {
    const { customer, post, read, start } = await open();
    const ids = [];
    for (let age = 0; age < 24; age++) ids.push((await post("long ".repeat(20_000), 1000 + (age >> 1))).id);
    await start();
    expect((await read(customer.sign(5300, [["param", "max_results", "999"]]))).sort()).toEqual(ids.sort());
  });
});
