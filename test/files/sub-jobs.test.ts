import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { Client } from "../../src/client/index.js";
import { defineRunner } from "../../src/index.js";
import { untilAnnounced } from "../../src/testing/announced.js";
import { runRunner } from "../../src/testing/index.js";
import { startRig } from "../support/rig.js";
import { copy, echo, sha256, startBlossom, startFileRig } from "./rig.js";

const LONG = 'é"😀\n'.repeat(80_000);
const read = (more = {}) => copy({ name: "read", run: ({ input }) => input.file.text(), ...more });

describe.for([false, true])("with encrypt: %s", (encrypt) => {
  test("ctx.call passes a Blob, an input file, a slice of one, and long texts", async () => {
    const run = async (ctx) => {
      const files = [new Blob(["top-secret"]), ctx.input.file, ctx.input.file.slice(1)];
      const texts = await Promise.all(files.map((file) => ctx.call("read", { file })));
      return [...texts, (await ctx.call("echo", { text: LONG, tail: LONG })) === LONG + LONG];
    };
    const { ask, url, dataDir } = await startFileRig([copy({ run }), read(), echo()]);
    const { content } = await ask("copy", { file: new Blob(["abc"]) }, { encrypt });
    expect(JSON.parse(content)).toEqual(["top-secret", "abc", "bc", true]);
    expect((await fetch(`${url}/${sha256(Buffer.from("top-secret"))}`)).status).toBe(404);
    const stored = readdirSync(dataDir).map((name) => readFileSync(join(dataDir, name), "latin1"));
    expect(stored.join().includes("top-secret")).toBe(!encrypt);
  });

  test("a re-run gets its earlier sub-job back, and another file gets another", async () => {
    const seen: string[] = [];
    const counting = read({ run: async ({ input }) => seen.push(await input.file.text()) });
    const outer = defineRunner({
      name: "outer",
      retries: 1,
      async run(ctx) {
        await ctx.call("read", { file: new Blob(["same"]) });
        await ctx.call("read", { file: new Blob([`run ${ctx.retries}`]) });
        if (ctx.retries === 0) throw new Error("Once");
      },
    });
    expect((await runRunner(outer, {}, { others: [counting], encrypt })).error).toBeUndefined();
    expect(seen).toEqual(["same", "run 0", "run 1"]);
  });
});

test.for([
  [true, /^abc$/],
  [false, /not a public address/],
] as const)("a file goes to another provider's server if the guard allows it: %j", async ([allow, expected]) => {
  const run = async (ctx) => {
    const action = (await ctx.discoverActions()).find(({ name }) => name === "read");
    return ctx.call(action, { file: ctx.input.file }).catch(String);
  };
  const { ask, relay, client } = await startFileRig([copy({ run })], {
    guard: new AddressGuard({ isPublic: (address) => allow && address === "127.0.0.1" }),
  });
  await (await startRig({ env: { NOSTR_RELAYS: relay.url } })).join([read()]);
  await expect.poll(() => client.find("read")).toBeDefined();
  expect((await ask("copy", { file: new Blob(["abc"]) })).content).toMatch(expected);
});

describe.for([false, true])("a paid text that is longer than the pool passes on (encrypt: %s)", (encrypt) => {
  const long = () => defineRunner({ name: "long", price: 5000, run: () => LONG });
  async function run(ctx) {
    const action = (await ctx.discoverActions()).find(({ name }) => name === "long");
    return (await ctx.call(action, {}, { budget: 5000 })) === LONG;
  }

  test.for(["this pool", "another pool"])("is given whole by ctx.call, from %s", async (seller) => {
    const guard = new AddressGuard({ isPublic: (address) => seller !== "this pool" && address === "127.0.0.1" });
    const rig = await startRig({ guard, limits: { replyBytesPerOrder: 100_000 } });
    const { network, relay, join } = rig;
    const selling = seller === "this pool" ? rig : await startRig({ env: { NOSTR_RELAYS: relay.url } });
    const runners = [long(), defineRunner({ name: "buyer", run })];
    await selling.join([runners[0]], { NWC: network.nwc("provider") });
    await join([runners[1]], { NWC: network.nwc("customer") });
    const client = new Client({ relays: [relay.url] });
    onTestFinished(() => client.close());
    await untilAnnounced(client, runners);
    const job = await client.call(await client.find("buyer"), {}, { encrypt });
    expect((await job.result()).content).toBe("true");
    await expect.poll(async () => (await selling.pool.admin.earnings()).total.earned).toBe(5000);
  });
});

describe("a paid sub-job's long text, on a server that fails once the provider has read it back,", () => {
  async function buy(fails: (download: number) => boolean, timeout: number, more = {}) {
    let downloads = 0;
    const server = await startBlossom();
    server.refusesGet = () => downloads++ > 0 && fails(downloads - 1);
    const long = defineRunner({ name: "long", price: 5000, run: () => LONG, ...more });
    const run = (ctx) => ctx.call("long", {}, { budget: 5000, timeout }).then((text) => text === LONG, String);
    const buyer = defineRunner({ name: "buyer", run });
    const env = { BLOSSOM_SERVERS: server.url, POOL_FILES_PORT: "" };
    const { ask, join, network, client, pool } = await startFileRig([long], { env });
    await join([buyer], { NWC: network.nwc("customer") });
    await untilAnnounced(client, [buyer]);
    const { content } = await ask("buyer", {});
    return { content, downloads: downloads - 1, earned: async () => (await pool.admin.earnings()).total.earned };
  }

  test.for(["before", "after"])("is fetched again, and paid for %s", async (payment) => {
    const { earned, ...seen } = await buy((download) => download <= 2, 20_000, { payment });
    expect(seen).toEqual({ content: "true", downloads: 3 });
    await expect.poll(earned).toBe(5000);
  });

  test("is not paid for afterwards if it cannot be had, and the error says why", async () => {
    const { content, earned } = await buy(() => true, 1500, { payment: "after" });
    expect([content, await earned()]).toEqual([expect.stringMatching(/could not be fetched.*503/), 0]);
  });
});
