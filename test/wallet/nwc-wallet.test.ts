import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { expect, test, vi } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { toSeconds } from "../../src/base/clock.js";
import type { NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { dialTrusted, guardedDial } from "../../src/relay-client/dial.js";
import type { Dial } from "../../src/relay-client/socket.js";
import { startRelay } from "../../src/relay-server/server.js";
import { parseNwc } from "../../src/wallet/nwc-url.js";
import { NwcWallet } from "../../src/wallet/nwc-wallet.js";
import { judgeLookup } from "../../src/wallet/payment-proof.js";
import { readTransaction } from "../../src/wallet/transaction.js";
import { OutcomeUnknown } from "../../src/wallet/wallet.js";
import { FakeClock } from "../support/fake-clock.js";
import { closing, LINK, ORDER, served } from "./rig.js";

const KEY = new Identity(Buffer.alloc(32, 1)).pubkey;
const SECRET = "ab".repeat(32);
const RELAY = "relay=ws%3A%2F%2F127.0.0.1%3A7447";
const NWC = `nostr+walletconnect://${KEY}?${RELAY}&secret=${SECRET}`;

/** A connection on which the events of one kind are changed on their way to us. */
function changing(kind: number, change: (event: NostrEvent) => NostrEvent): typeof LINK {
  const dial: Dial = (url, listener) =>
    dialTrusted(url, {
      ...listener,
      message(text) {
        const [type, id, event] = JSON.parse(text);
        listener.message(type === "EVENT" && event.kind === kind ? JSON.stringify([type, id, change(event)]) : text);
      },
    });
  return { ...LINK, dial };
}

test.each([
  NWC,
  ` "${NWC}"\r\n`,
  NWC.replace("+", ""),
  NWC.replace("://", ":"),
  NWC.replace("?", "/?"),
  `${NWC}&${RELAY}&`,
  NWC.replace(KEY, KEY.toUpperCase()),
])("the setting is read as people paste it (%#)", (text) => {
  const connection = parseNwc(text);
  expect(connection).toMatchObject({ walletPubkey: KEY, relays: ["ws://127.0.0.1:7447"] });
  expect(connection.identity.pubkey).toBe(new Identity(Buffer.from(SECRET, "hex")).pubkey);
  expect(inspect(connection, { depth: 9, showHidden: true }) + JSON.stringify(connection)).not.toMatch(/ab ?ab ?ab/);
});

test.each([
  [SECRET, "not a Nostr Wallet Connect URL"],
  [NWC.replace(`${RELAY}&`, ""), "no relay"],
  [NWC.replace("ws%3A", "http%3A"), "not a ws://"],
  [NWC.split("&")[0] ?? "", "no secret"],
  [NWC.slice(0, -1), "64 hexadecimal"],
  [NWC.replace(SECRET, "0".repeat(64)), "64 hexadecimal"],
  [NWC.replace(KEY, "f".repeat(64)), "public key"],
  [NWC.replace("7447", `7447/${SECRET}`), "secret in a relay"],
])("a bad setting is explained without its secret (%#)", (text, cause) => {
  expect(() => parseNwc(text)).toThrow(cause);
  expect(() => parseNwc(text)).not.toThrow("abab");
});

test("only the wallet's relay is dialled, and not before it is needed", async () => {
  const { open, relay } = await served();
  const dial = vi.fn(dialTrusted);
  const wallet = open("shop", { ...LINK, dial });
  expect(dial).not.toHaveBeenCalled();
  await wallet.makeInvoice(ORDER);
  expect(dial.mock.calls.map(([url]) => url)).toEqual([relay.url]);
});

test.each(["127.0.0.1", "localhost"])("a stranger's relay at %s is not dialled", async (host) => {
  const { service } = await served();
  const dial = guardedDial(new AddressGuard({ resolve: async () => ["127.0.0.1"] }));
  const wallet = closing(
    new NwcWallet(parseNwc(service.connect("shop").replace("127.0.0.1", host)), { ...LINK, dial }),
  );
  await expect(wallet.balance()).rejects.toMatchObject({
    code: "NOT_SENT",
    message: expect.stringContaining("not a public address"),
  });
});

test("a wallet that is not there, and a key that it does not know, are refusals", async () => {
  const { service } = await served();
  const url = service.connect("shop");
  const balanceAt = (text: string, signal?: AbortSignal) =>
    closing(new NwcWallet(parseNwc(text), LINK)).balance(signal);
  const absent = () => balanceAt(url.replace(/\/\/\w+/, `//${KEY}`), AbortSignal.timeout(300)).catch((error) => error);
  await expect
    .poll(absent)
    .toMatchObject({ code: "NOT_SENT", message: expect.stringContaining("knows no such wallet") });
  await expect(balanceAt(url.replace(/secret=\w+/, `secret=${SECRET}`))).rejects.toMatchObject({
    code: "UNAUTHORIZED",
  });
});

test("it works again after its relay restarts", async () => {
  const { open, relay } = await served({ notifies: false });
  const wallet = open("customer");
  expect(await wallet.info()).toMatchObject({ notifies: false });
  await relay.close();
  await expect.poll(() => wallet.balance().catch((error) => error.code)).toBe("NOT_SENT");
  closing(await startRelay({ port: Number(new URL(relay.url).port) }));
  await expect.poll(() => wallet.balance(AbortSignal.timeout(3000)).catch(() => 0)).toBe(100_000);
});

test("a reply that does not come is an unknown outcome", async () => {
  const { open, faults } = await served();
  const clock = new FakeClock(Date.now());
  const wallet = open("shop", { ...LINK, clock });
  const drop = vi.fn(() => []);
  faults.reply = drop;
  const outcome = wallet.lookup(KEY).catch((error) => error);
  await expect.poll(() => drop).toHaveBeenCalled();
  await clock.advance(15_000);
  expect(await outcome).toBeInstanceOf(OutcomeUnknown);
});

test.each([undefined, "null", "{", '{"result":7}', '{"result":{"balance":"much"}}'])(
  "the reply %s is an unknown outcome",
  async (text) => {
    const { open, bank } = await served();
    const signer = new Identity(bank.secret("service"));
    const garble = ({ kind, tags, created_at }: NostrEvent) =>
      signer.sign({
        kind,
        tags,
        created_at,
        content: text ? signer.encrypt(tags[0]?.[1] ?? "", text, "nip44") : "noise",
      });
    await expect(open("shop", changing(23195, garble)).balance()).rejects.toThrow(OutcomeUnknown);
  },
);

test.each([
  ["with a bad signature", (event: NostrEvent) => ({ ...event, created_at: event.created_at + 1 })],
  [
    "from another key",
    ({ kind, tags, content }: NostrEvent) =>
      new Identity(randomBytes(32)).sign({ kind, tags, content, created_at: toSeconds(Date.now()) }),
  ],
])("a notification %s is ignored", async (_, change) => {
  const { open, bank } = await served({ schemes: ["nip44"] });
  const changed = vi.fn(change);
  const wallet = open("shop", changing(23197, changed));
  const listener = vi.fn();
  wallet.onSettled(listener);
  bank.pay("customer", (await wallet.makeInvoice(ORDER)).bolt11);
  await wallet.balance();
  expect(changed).toHaveBeenCalled();
  expect(listener).not.toHaveBeenCalled();
});

test.each([
  [{ preimage: KEY }, "open"],
  [{ settled_at: null }, "open"],
  [{ settled_at: 1 }, "open"],
  [{ state: "SETTLED" }, "settled"],
  [{ state: "accepted", settled_at: 1 }, "open"],
  [{ state: "expired" }, "failed"],
  [{ state: "settled", amount: -1 }, "unknown"],
  [{ state: "other" }, "open"],
])("an invoice with %j that is not in the history is %s", async (fields, state) => {
  const found = readTransaction({ type: "incoming", payment_hash: KEY, amount: 1, ...fields }) ?? expect.unreachable();
  expect(await judgeLookup(found, { walletTime: 0, payRefused: false, history: async () => [] })).toMatchObject({
    state,
  });
});
