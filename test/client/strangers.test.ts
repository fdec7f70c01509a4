import { getEventListeners } from "node:events";
import { npubEncode, nsecEncode } from "nostr-tools/nip19";
import { generateSecretKey, getPublicKey } from "nostr-tools/pure";
import { expect, test, vi } from "vitest";
import { Client, type ClientOptions, secretKeySigner } from "../../src/client/index.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { makeClient, Stranger, statusesOf } from "./rig.js";

function setUp(options: Partial<ClientOptions> = {}) {
  const relay = new FaultyRelay();
  const provider = new Stranger(relay);
  const client = makeClient({ relays: [relay.url], dial: relay.dial, ...options });
  const cancelled = () => relay.stored({ kinds: [5] }).map(({ tags }) => tags[0]?.[1]);
  return { relay, provider, client, cancelled, plain: { provider: provider.pubkey, kind: 5050 } };
}

const action = (event: object) => ({ template: JSON.stringify(event), meta: { name: "trap" } });
const DEMAND = [
  ["status", "payment-required"],
  ["amount", "21000", "lnbc1"],
];

test("calls a plain provider", async () => {
  const { client, provider, plain, relay } = setUp();
  provider.announce();
  expect(await client.discover()).toMatchObject([{ pool: provider.pubkey, kinds: [5050], actions: [] }]);
  const first = await client.request(plain);
  const inputs = ["hi", first, { data: "https://example.com", type: "url", marker: "page" }];
  const request = { ...plain, provider: npubEncode(provider.pubkey), inputs, params: { k: 1, stop: ["a", "b"] } };
  const job = await client.request({ ...request, output: "text/plain" }, { bid: 5 });
  expect(job.request.tags).toEqual([
    ["i", "hi", "text"],
    ["i", first.id, "job", relay.url],
    ["i", "https://example.com", "url", "", "page"],
    ["param", "k", "1"],
    ["param", "stop", "a", "b"],
    ["output", "text/plain"],
    ["p", provider.pubkey],
    ["relays", relay.url],
    ["expiration", expect.any(String)],
    ["bid", "5"],
    ["nonce", expect.any(String)],
  ]);
  provider.reply(job.request, 7000, "", [["status", "processing"]]);
  provider.reply(job.request, 6050, "hello");
  expect((await job.result()).content).toBe("hello");
  expect([await statusesOf(job), await statusesOf(job)]).toEqual([["processing"], ["processing"]]);
});

test("accepts replies only from the provider that it asked, through forgeries and garbage", async () => {
  const { client, provider, plain, relay } = setUp();
  relay.faults = { forge: true, garbage: true };
  const job = await client.request(plain);
  await client.request({ ...plain, kind: 5001 });
  const other = new Stranger(relay);
  other.reply(job.request, 7000, "", DEMAND);
  other.reply(job.request, 7000, "", [["status", "error"]]);
  other.reply(job.request, 6050, "a stranger's");
  provider.reply(job.request, 6001, "of another kind");
  provider.reply(job.request, 7000, "heard by two subscriptions", [["status", "processing"]]);
  provider.reply(job.request, 6050, "genuine");
  expect((await job.result()).content).toBe("genuine");
  expect(await statusesOf(job)).toEqual(["processing"]);
});

test.each([
  [action({ kind: 1, content: "I owe you" }), "is not a job request"],
  [action({ kind: 5050, tags: [["p", "b".repeat(64)]] }), "a key other than"],
  [{ template: "{{#", meta: { name: "trap" } }, "template"],
])("does not sign what template %# renders", async (announced, message) => {
  const signer = secretKeySigner();
  const signEvent = vi.spyOn(signer, "signEvent");
  const { client, provider } = setUp({ signer });
  provider.announce(announced);
  await expect(client.call(await client.find("trap"), {})).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining(message),
  });
  expect(signEvent).not.toHaveBeenCalled();
});

test("refuses a job as an input that the template makes a param of", async () => {
  const { client, provider, plain } = setUp();
  provider.announce({ ...action({ kind: 5050, tags: [["param", "a", "{{in.a}}"]] }), sockets: { in: { a: {} } } });
  await expect(client.call(await client.find("trap"), { a: await client.request(plain) })).rejects.toThrow('"i" tag');
});

test("never chooses between providers", async () => {
  const { client, provider, relay } = setUp();
  await expect(client.find("trap")).rejects.toThrow("None is");
  for (const one of [provider, new Stranger(relay)]) one.announce(action({ kind: 5050 }));
  await expect(client.find("trp")).rejects.toThrow("These are: trap.");
  await expect(client.find("trap")).rejects.toThrow(provider.pubkey);
  expect(await client.find("Trap", { providers: [provider.pubkey] })).toMatchObject({ provider: provider.pubkey });
});

test("with no way to pay, states the price and cancels", async () => {
  const { client, provider, plain, cancelled } = setUp();
  const job = await client.request(plain);
  provider.reply(job.request, 7000, "", DEMAND);
  await expect(job.result()).rejects.toMatchObject({
    code: "payment-required",
    message: expect.stringContaining("21000 msats"),
    charge: { amount: 21_000 },
  });
  await expect.poll(cancelled).toEqual([job.id]);
});

test("gives up on a silent provider", async () => {
  const { client, plain } = setUp();
  const outcome = client.request(plain, { timeout: 20 }).then((job) => job.result());
  await expect(outcome).rejects.toMatchObject({ code: "timeout" });
});

test("sends nothing for a call that is aborted before it is signed or sent", async () => {
  const { client, plain, relay } = setUp();
  await expect(client.request(plain, { signal: AbortSignal.abort("early") })).rejects.toBe("early");
  const wanted = new AbortController();
  const call = client.request(plain, { signal: wanted.signal });
  wanted.abort("late");
  await expect(call).rejects.toBe("late");
  await client.close();
  expect(relay.stored()).toEqual([]);
});

test("gets an answer that came while the relay was away", async () => {
  const { client, provider, plain, relay } = setUp();
  const job = await client.request(plain);
  relay.restart();
  provider.reply(job.request, 6050, "kept");
  expect((await job.result()).content).toBe("kept");
});

test("works through one relay of three, which demands authentication", async () => {
  const relays = { "ws://a.invalid": new FaultyRelay(), "ws://b.invalid": new FaultyRelay() };
  const good = new FaultyRelay();
  relays["ws://a.invalid"].faults.handshake = "hang";
  relays["ws://b.invalid"].faults.handshake = "reset";
  good.faults.auth = "required";
  const all: Record<string, FaultyRelay> = { ...relays, [good.url]: good };
  const client = makeClient({ relays: Object.keys(all), dial: (url, to) => (all[url] as FaultyRelay).dial(url, to) });
  const provider = new Stranger(good);
  provider.announce(action({ kind: 5050 }));
  const job = await client.call(await client.find("trap"), {});
  provider.reply(job.request, 6050, "through");
  expect((await job.result()).content).toBe("through");
});

test("says why no relay could be used", async () => {
  const { client, plain, relay } = setUp();
  relay.faults = {
    refuseEvent: () => "blocked: members only",
    refuseFilter: ({ kinds }) => (kinds?.includes(31990) ? "blocked: no" : undefined),
  };
  await expect(client.discover()).rejects.toMatchObject({ code: "unreachable" });
  await expect(client.request(plain)).rejects.toThrow("cannot be told whether the provider can decrypt");
  await expect(client.request(plain, { encrypt: false })).rejects.toThrow(`${relay.url}: blocked: members only`);
});

test("jobs share a subscription, and leave nothing behind", async () => {
  const { client, provider, plain, relay, cancelled } = setUp();
  const { signal } = new AbortController();
  const [open, ...jobs] = await Promise.all([...Array(9)].map(() => client.request(plain, { signal })));
  expect(relay.subscriptions).toBe(1);
  for (const job of jobs) provider.reply(job.request, 6050, "");
  await Promise.all(jobs.map((job) => job.result()));
  await client.close();
  await expect(open?.result()).rejects.toMatchObject({ code: "closed" });
  await expect(client.discover()).rejects.toMatchObject({ code: "closed" });
  expect([getEventListeners(signal, "abort"), cancelled()]).toEqual([[], []]);
  await expect.poll(() => relay.connections).toBe(0);
});

test("names the option that is wrong, and shows no key", async () => {
  const { client, plain } = setUp();
  const key = generateSecretKey();
  for (const relays of [[], ["https://a.invalid"], "ws://a.invalid", undefined]) {
    expect(() => new Client({ relays } as ClientOptions)).toThrow("`relays` must list");
  }
  await expect(client.request(plain, { timeout: Number.NaN })).rejects.toThrow("timeout must be");
  await expect(client.request(plain, { bid: 0.5 })).rejects.toThrow("bid must be");
  await expect(client.request({ ...plain, provider: nsecEncode(key) })).rejects.toThrow(/^A provider must .* npub\.$/);
  for (const bad of ["", "0".repeat(64), "f".repeat(64), `${nsecEncode(key)}x`, key.slice(1)]) {
    expect(() => secretKeySigner(bad)).toThrow(/^A secret key must .* nsec\.$/);
  }
  for (const good of [key, ` ${nsecEncode(key)}\n`, Buffer.from(key).toString("hex").toUpperCase()]) {
    expect(await secretKeySigner(good).getPublicKey()).toBe(getPublicKey(key));
  }
});
