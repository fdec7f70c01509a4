import { writeFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { getPublicKey, type NostrEvent, nip44 } from "nostr-tools";
import { describe, expect, test } from "vitest";
import { FeedRunner } from "../../runners/index.js";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { defineRunner } from "../../src/index.js";
import { dialTrusted } from "../../src/relay-client/dial.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import { openMarket } from "../nip90/market.js";
import { statusOf } from "../support/customer.js";
import { connectorAt, makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";

const tag = ({ tags }: NostrEvent, name: string) => tags.find(([key]) => key === name)?.[1];
const service = (id: string, result = id) => defineRunner({ name: id, meta: { id, kind: 5300 }, run: () => result });

async function withListings(options = {}) {
  const rig = await startRig(options);
  async function stored(filter) {
    const link = new RelayLink(rig.relay.url, { dial: dialTrusted, clock: systemClock, log: silentLogger });
    return link.query(filter).finally(() => link.close());
  }
  async function one(filter) {
    await expect.poll(async () => (await stored(filter)).length).toBe(1);
    return (await stored(filter))[0];
  }
  return { ...rig, one, listing: (id: string) => one({ kinds: [31990], "#k": ["5300"], "#d": [id] }) };
}

describe("a runner of a standard kind", () => {
  test("has a key of its own, which its replicas share and which reaches no other runner", async () => {
    const { join, listing, customer, pool } = await withListings();
    const first = await join([service("a", "first a"), service("b")]);
    const [a, b] = [(await listing("a")).pubkey, (await listing("b")).pubkey];
    expect(new Set([a, b, pool.pubkey]).size).toBe(3);
    const ask = async (key: string) => {
      const { pubkey, content } = await customer.ask(customer.sign(5300, [["p", key]]));
      return [pubkey, content];
    };
    expect(await ask(a)).toEqual([a, "first a"]);
    expect(await ask(b)).toEqual([b, "b"]);
    await first.node.stop();
    await join([service("a", "second a")]);
    const waiting = await customer.publish(customer.sign(5300, [["p", b]]));
    expect(await ask(a)).toEqual([a, "second a"]);
    expect(await ask(pool.pubkey)).toEqual([pool.pubkey, "second a"]);
    expect(customer.answers(waiting)).toEqual([]);
  });

  test("is registered only by the nodes that the allow-list names", async () => {
    const [owner, other] = [1, 2].map((byte) => Buffer.alloc(32, byte));
    const list = joinPath(scratchDir(), "list.json");
    const rules = {
      "*": { "*": { authorized: true }, "service:a": { authorized: false } },
      [getPublicKey(owner)]: { "service:a": { authorized: true } },
    };
    writeFileSync(list, JSON.stringify(rules));
    const { join, pool } = await withListings({ env: { POOL_AUTH_SERVICE: list } });
    await join([service("a")], { NODE_TOKEN: owner.toString("hex") });
    const { log, lines } = recordingLog();
    const env = { DATA_DIR: scratchDir(), POOL_ADDRESS: `127.0.0.1:${pool.port}`, NODE_TOKEN: other.toString("hex") };
    void makeNode(service("a")).start({ env, log });
    await expect.poll(() => lines.join()).toMatch(/does not let the node \w+ be \\"service:a/);
    expect((await connectorAt(pool.port).discoverNearbyNodes({}, {})).nodes).toHaveLength(1);
  });

  test("sends a heartbeat every five minutes, and is withdrawn once it has gone", async () => {
    const { clock, relay, leave } = await openMarket({ kind: 5300, id: "a" });
    const kinds = () =>
      relay.received.flatMap(([type, event]) =>
        type === "EVENT" && [11998, 5].includes(event.kind) ? [event.kind] : [],
      );
    const listed = () => relay.stored({ kinds: [31990], "#d": ["a"] }).length;
    await clock.advance(610_000);
    expect(kinds()).toEqual([11998, 11998, 11998]);
    expect(listed()).toBe(1);
    await leave();
    await clock.advance(16 * 60_000);
    expect(kinds()).toEqual([11998, 11998, 11998, 5]);
    expect(listed()).toBe(0);
  });

  test("does not send its old heartbeats to a relay that comes back", async () => {
    const { clock, relay } = await openMarket({ kind: 5300, id: "a" });
    relay.faults.refuseEvent = () => "rate-limited: slow down";
    await clock.advance(22 * 60_000);
    const ages: number[] = [];
    relay.faults.refuseEvent = ({ kind, created_at }) => {
      if (kind === 11998) ages.push(clock.now() / 1000 - created_at);
    };
    await clock.advance(2 * 60_000);
    expect(ages).toEqual([expect.toSatisfy((age) => age < 300)]);
  });
});

describe("the feed is listed and called as", () => {
  async function withFeed() {
    const rig = await withListings();
    const { customer, join, listing } = rig;
    const notes = [
      await customer.publish(customer.sign(1, [], "older nostr", Math.floor(Date.now() / 1000) - 600)),
      await customer.publish(customer.sign(1, [], "newer")),
    ];
    const { lines } = await join([new FeedRunner({ meta: { picture: "https://example.com/feed.png" } })]);
    await expect.poll(() => lines.join()).toContain("has read the relays");
    const announcement = await listing("feed");
    const [older, newer] = notes.map(({ id }) => ["e", id, rig.relay.url]);
    return { ...rig, announcement, key: announcement.pubkey, older, newer };
  }

  test("Amethyst does: by its key alone, with a relay list and a heartbeat", async () => {
    const { customer, one, key, announcement, relay, older, newer } = await withFeed();
    expect(tag(await one({ kinds: [10002], authors: [key] }), "r")).toContain(relay.url);
    expect(JSON.parse((await one({ kinds: [0], authors: [key] })).content).name).toBe("Trending Notes");
    const beat = await one({ kinds: [11998], authors: [key] });
    expect([tag(beat, "d"), tag(beat, "status"), Number(tag(beat, "expiration")) - beat.created_at]).toEqual([
      tag(announcement, "d"),
      "online",
      900,
    ]);
    const result = await customer.ask(
      customer.sign(5300, [
        ["p", key],
        ["relays", relay.url],
        ["param", "max_results", "200"],
        ["param", "user", customer.pubkey],
      ]),
    );
    expect([result.kind, result.pubkey, JSON.parse(result.content)]).toEqual([6300, key, [newer, older]]);
  });

  test("a terse client does: with a name and a picture, an input with no type, and a minute to live", async () => {
    const { customer, key, announcement, older } = await withFeed();
    expect(JSON.parse(announcement.content)).toMatchObject({
      name: "Trending Notes",
      picture: "https://example.com/feed.png",
    });
    const expiration = ["expiration", `${Math.floor(Date.now() / 1000) + 60}`];
    expect(
      JSON.parse((await customer.ask(customer.sign(5300, [["p", key], ["i", "nostr"], expiration]))).content),
    ).toEqual([older]);
  });

  test("noStrudel does: with no web tag, paging by its previous request, and reading an error from the content", async () => {
    const { customer, key, announcement, older, newer } = await withFeed();
    expect(tag(announcement, "web")).toBeUndefined();
    const page = (more: string[][] = []) =>
      customer.sign(5300, [["p", key], ["output", "text/plain"], ["param", "max_results", "1"], ...more]);
    const first = page();
    expect(JSON.parse((await customer.ask(first)).content)).toEqual([newer]);
    expect(JSON.parse((await customer.ask(page([["i", first.id, "event"]]))).content)).toEqual([older]);
    const error = await customer.ask(page([["i", older[1], "event"]]));
    expect([statusOf(error), error.content]).toEqual(["error", expect.stringMatching(/cursor/)]);
  });

  test("NDK does: with everything inside NIP-44, and feedback as an encrypted list of tags", async () => {
    const { customer, key, relay, newer } = await withFeed();
    const hidden = [
      ["param", "max_results", "1"],
      ["output", "text/plain"],
      ["relays", relay.url],
      ["bid", "0"],
    ];
    const content = nip44.encrypt(JSON.stringify(hidden), nip44.getConversationKey(customer.secretKey, key));
    const request = customer.sign(5300, [["p", key], ["encrypted"]], content);
    const result = await customer.ask(request);
    expect([result.pubkey, JSON.parse(customer.decrypt(result))]).toEqual([key, [newer]]);
    expect(JSON.parse(customer.decrypt(await customer.feedback(request, "success")))).toEqual([["status", "success"]]);
  });
});
