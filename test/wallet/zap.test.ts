import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { ZAP_RECEIPT } from "../../src/nip90/kinds.js";
import { Identity } from "../../src/nostr/identity.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import { PlayAddresses } from "../../src/testing/play-wallet/index.js";
import { provesZap, readZap } from "../../src/wallet/zap.js";
import { closing, LINK, ORDER, served } from "./rig.js";

const sender = new Identity(randomBytes(32));
const [SHOP, EVENT, OTHER] = ["a".repeat(64), "b".repeat(64), "c".repeat(64)];
const request = (...tags: string[][]) =>
  JSON.stringify(sender.sign({ kind: 9734, created_at: 1, content: "", tags: [["p", SHOP], ...tags] }));
const receipt = (bolt11: string, text: string) => ({
  kind: ZAP_RECEIPT,
  tags: [
    ["bolt11", bolt11],
    ["description", text],
  ],
});

test("a zap through a Lightning address is proved by the recipient's wallet, and by nothing less", async () => {
  const { bank, relay, open } = await served();
  const addresses = closing(await PlayAddresses.start({ bank, relay: relay.url }));
  const shop = open("shop");
  const get = async (url: string) =>
    new Response((await addresses.fetch(url, { signal: new AbortController().signal })).body).json();
  const { callback, nostrPubkey } = await get(`https://${addresses.host}/.well-known/lnurlp/shop`);
  const text = request(["e", EVENT], ["amount", "21000"]);
  expect(await get(`${callback}?${new URLSearchParams({ amount: "1", nostr: text })}`)).toMatchObject({
    status: "ERROR",
  });
  const { pr } = await get(`${callback}?${new URLSearchParams({ amount: "21000", nostr: text })}`);
  const zap = readZap(receipt(pr, text)) ?? expect.unreachable();
  expect(zap).toMatchObject({ sender: sender.pubkey, recipient: SHOP, eventId: EVENT, msats: 21_000 });
  expect(provesZap(await shop.lookup(zap.hash), zap)).toBe(false);

  bank.pay("customer", pr);
  const link = closing(new RelayLink(relay.url, LINK));
  await expect
    .poll(async () => (await link.query({ authors: [nostrPubkey], "#e": [EVENT] })).map(readZap))
    .toEqual([zap]);
  const found = await shop.lookup(zap.hash);
  expect(provesZap(found, zap)).toBe(true);
  expect(provesZap(found, { ...zap, msats: 21_001 })).toBe(false);
  expect(provesZap(found, { ...zap, hash: OTHER })).toBe(false);
  expect(provesZap(found, readZap(receipt(pr, request(["e", OTHER]))) ?? expect.unreachable())).toBe(false);
  expect(provesZap(await open("customer").lookup(zap.hash), zap)).toBe(false);
});

test("a receipt is ignored without a signed request for one event and the invoice's amount", async () => {
  const { bolt11 } = (await served()).bank.issue("customer", ORDER);
  const good = request(["e", EVENT]);
  const bad = [
    "",
    "null",
    request(),
    good.replace(EVENT, OTHER),
    request(["e", EVENT], ["e", OTHER]),
    request(["e", EVENT], ["p", OTHER]),
    request(["e", EVENT], ["amount", "1"]),
  ];
  expect(readZap(receipt(bolt11, good))).toBeDefined();
  expect([...bad.map((text) => receipt(bolt11, text)), receipt("lnbc1", good)].map(readZap).filter(Boolean)).toEqual(
    [],
  );
});
