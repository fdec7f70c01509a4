import { expect, test } from "vitest";
import { secretKeySigner } from "../../src/client/index.js";
import { makeClient } from "./rig.js";
import { foreignShop, gatedRunner, shopWith } from "./shop.js";

const viaJson = (handle) => JSON.parse(JSON.stringify(handle));

test("a job that was paid by hand is resumed by another client, which is shown no invoice", async () => {
  const { runner, open, started } = gatedRunner({ price: 5000 });
  const { relay, bank, nwc } = await shopWith(runner);
  const first = makeClient({ relays: [relay.url], onInvoice: ({ bolt11 }) => bank.pay("customer", bolt11) });
  const job = await first.call(await first.find("gated"), { text: "hush" });
  for await (const { status } of job.feedback()) if (status === "processing") break;
  await first.close();

  const shown = [];
  const spending = { wallet: nwc("customer"), budget: 50_000, onInvoice: (invoice) => shown.push(invoice) };
  const resumed = await makeClient({ relays: [relay.url], ...spending }).resume(viaJson(job.handle));
  open();
  expect([resumed.encrypted, (await resumed.result()).content]).toEqual([true, "HUSH"]);
  expect([started, shown, bank.payments.length, bank.repeats]).toEqual([["hush"], [], 1, []]);
});

test("resuming pays an open invoice once, however often it is done", async () => {
  const { relay, provider, bank, wallet, invoice } = await foreignShop();
  const first = makeClient({ relays: [relay.url] });
  const { handle, request } = await first.request({ provider: provider.pubkey, kind: 5050 });
  await first.close();
  provider.reply(request, 7000, "", [
    ["status", "payment-required"],
    ["amount", "3000", invoice(3000)],
  ]);
  const resume = () => makeClient({ relays: [relay.url], wallet, budget: 50_000 }).resume(viaJson(handle));
  await resume();
  await expect.poll(() => bank.balance("shop")).toBe(3000);
  const again = await resume();
  provider.reply(request, 6050, "done");
  expect([(await again.result()).content, again.paid, bank.repeats]).toEqual(["done", 0, []]);
});

test("a stored error ends a resumed job, unless the job has gone on since", async () => {
  const { relay, provider } = await foreignShop();
  const client = makeClient({ relays: [relay.url] });
  const { handle, request } = await client.request({ provider: provider.pubkey, kind: 5050 });
  provider.reply(request, 7000, "Not today.", [
    ["status", "error"],
    ["sequence", "1"],
  ]);
  await expect((await makeClient({ relays: [relay.url] }).resume(handle)).result()).rejects.toThrow("Not today.");
  provider.reply(request, 7000, "", [
    ["status", "queued"],
    ["sequence", "2"],
  ]);
  const retried = await makeClient({ relays: [relay.url] }).resume(handle);
  provider.reply(request, 6050, "done");
  expect((await retried.result()).content).toBe("done");
});

test("a handle is saved before its request is sent, and never holds a key that the user gave", async () => {
  const { relay, provider } = await foreignShop();
  const client = makeClient({ relays: [relay.url], signer: secretKeySigner() });
  let saved;
  const beforeSend = (handle) => {
    saved = viaJson(handle);
    throw new Error("The disk is full.");
  };
  await expect(
    client.request({ provider: provider.pubkey, kind: 5050 }, { beforeSend, encrypt: true }),
  ).rejects.toThrow("disk");
  expect([relay.stored(), Object.keys(saved)]).toEqual([[], ["request", "provider"]]);
  await expect(client.resume(saved)).rejects.toThrow("never sent");
  await expect(makeClient({ relays: [relay.url] }).resume(saved)).rejects.toThrow("Resume it with that key");
  await expect(client.resume(JSON.stringify(saved))).rejects.toThrow("not a job's handle");
});
