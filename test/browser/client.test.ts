import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { makeClient, shout } from "../client/rig.js";
import { gatedRunner } from "../client/shop.js";
import { copy } from "../files/rig.js";
import { ROOT } from "../support/processes.js";
import { startRig } from "../support/rig.js";
import { launchChromium, NO_CHROMIUM } from "./chromium.js";

const PAGE_SCRIPT = `
  import { Client, secretKeySigner, WebLnWallet } from "openagents-node/client";

  globalThis.buy = async (relay) => {
    const client = new Client({ relays: [relay], wallet: new WebLnWallet(globalThis), budget: 5000 });
    const job = await client.call(await client.find("broken"), {}, { encrypt: true });
    return job.refund().finally(() => client.close());
  };

  globalThis.run = async (relay) => {
    const client = new Client({ relays: [relay], signer: secretKeySigner() });
    const shout = await client.find("shout");
    const results = [];
    for (const encrypt of [false, "nip04", "nip44"]) {
      const first = await client.call(shout, { text: "é😀" }, { encrypt });
      const second = await client.call(shout, { text: first, times: 2 }, { encrypt });
      for await (const _ of second.feedback());
      results.push((await second.result()).content);
    }
    results.push(await client.call(shout, {}).catch((error) => error.code));
    const copy = await client.find("copy");
    for (const encrypt of [false, true]) {
      const job = await client.call(copy, { file: new File(["é".repeat(200000)], "a.txt") }, { encrypt });
      results.push((await (await job.result()).file.text()).length);
    }
    await client.close();
    return results;
  };

  globalThis.order = async (relay) => {
    const client = new Client({ relays: [relay] });
    const beforeSend = (handle) => localStorage.setItem("job", JSON.stringify(handle));
    const action = await client.find("gated");
    return new Promise((onInvoice) => client.call(action, { text: "hush" }, { beforeSend, onInvoice }));
  };

  globalThis.comeBack = async (relay) => {
    const job = await new Client({ relays: [relay] }).resume(JSON.parse(localStorage.getItem("job")));
    return [job.encrypted, (await job.result()).content];
  };`;

/** As a user's bundler would, from the built package. It fails on any import of a Node module. */
async function bundle() {
  const stdin = { contents: PAGE_SCRIPT, resolveDir: ROOT };
  const { outputFiles, warnings } = await build({ stdin, bundle: true, platform: "browser", write: false });
  expect(warnings).toEqual([]);
  return outputFiles[0]?.text as string;
}

test("the client bundles for a browser with no polyfill", async () => {
  expect(await bundle()).toContain("new WebSocket(");
});

test("the client runs in Chromium", async ({ skip }) => {
  skip(NO_CHROMIUM, "There is no chromium on the PATH.");
  const rig = await startRig();
  const { runner, open } = gatedRunner({ price: 5000 });
  await rig.join([shout(), runner, copy()], { NWC: rig.network.nwc("provider") });
  const client = makeClient({ relays: [rig.relay.url] });
  await expect.poll(() => client.actions()).toHaveLength(3);
  const server = createServer((_, response) => response.end("<!doctype html>")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  await page.addScriptTag({ content: await bundle() });
  expect(await page.evaluate(`run("${rig.relay.url}")`)).toEqual([
    "É😀É😀",
    "É😀É😀",
    "É😀É😀",
    "invalid",
    200_000,
    200_000,
  ]);

  const { bolt11 } = await page.evaluate(`order("${rig.relay.url}")`);
  await page.reload();
  rig.network.bank.pay("customer", bolt11);
  open();
  await page.addScriptTag({ content: await bundle() });
  expect(await page.evaluate(`comeBack("${rig.relay.url}")`)).toEqual([true, "HUSH"]);
  expect(errors).toEqual([]);
});

test("a page claims the refund of an encrypted job through WebLN", async ({ skip }) => {
  skip(NO_CHROMIUM, "There is no chromium on the PATH.");
  const { network, relay } = await startRig();
  const { bank } = network;
  await network.join([defineRunner({ name: "broken", price: 5000, run: () => Promise.reject(new Error("Broken.")) })]);
  const funds = bank.balance("customer");
  const server = createServer((_, response) => response.end("<!doctype html>")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.exposeFunction("sendPayment", (bolt11) => bank.pay("customer", bolt11));
  await page.exposeFunction("makeInvoice", ({ amount }) => ({
    paymentRequest: bank.issue("customer", { msats: amount * 1000, description: "", ttl: 600_000 }).bolt11,
  }));
  await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  await page.addScriptTag({ content: await bundle() });
  expect(await page.evaluate(`buy("${relay.url}")`)).toMatchObject({ msats: 5000, state: "claimed" });
  await expect.poll(() => [bank.payments.length, bank.balance("customer")]).toEqual([2, funds]);
});
