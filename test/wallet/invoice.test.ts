import { bech32 } from "@scure/base";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { readInvoice } from "../../src/wallet/invoice.js";
import { FakeClock } from "../support/fake-clock.js";
import { ORDER } from "./rig.js";

const bank = new PlayBank({ clock: new FakeClock(), seed: "invoices" });
bank.deposit("shop");
const invoice = bank.issue("shop", ORDER);
const { prefix, words } = bech32.decode(invoice.bolt11 as `${string}1${string}`, false);
const [time, hashField, signature] = [words.slice(0, 7), words.slice(7, 62), words.slice(-104)];
const written = (start: string, ...fields: number[][]) =>
  bech32.encode(start, [time, ...fields, signature].flat(), false);

test("an invoice is read as a QR code or a link holds it", () => {
  expect(readInvoice(` LIGHTNING:${invoice.bolt11.toUpperCase()}\r\n`)).toEqual(invoice);
});

test("an invoice with no expiry lives for an hour", () => {
  expect(readInvoice(written("lnbc25m", hashField))).toMatchObject({
    msats: 2_500_000_000,
    expiresAt: invoice.createdAt + 3_600_000,
  });
});

test.each([
  ["not a BOLT 11", ""],
  ["not a BOLT 11", "lnurl1dp68gurn8ghj7"],
  ["checksum is wrong", invoice.bolt11.slice(0, -9)],
  ["the limit is", "lnbc".repeat(2000)],
  ["no amount", written("lnbc", hashField)],
  ["too large", written("lnbc1000000", hashField)],
  ["damaged", written("lnbc11p", hashField)],
  ["exactly one payment hash", written(prefix)],
  ["exactly one payment hash", written(prefix, hashField, hashField)],
  ["not a date", written(prefix, hashField, [6, 0, 20, ...Array(20).fill(31)])],
])("a bad invoice is explained: %s", (cause, text) => {
  expect(() => readInvoice(text)).toThrow(cause);
});

test("reading and paying need nothing of Node", async () => {
  const entryPoints = ["invoice", "payer", "attempts", "budget"].map((name) => `src/wallet/${name}.ts`);
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: "browser", write: false, outdir: "none" });
  expect(outputFiles).toHaveLength(4);
  for (const { text } of outputFiles) expect(text).not.toMatch(/\b(Buffer|process)\.\w/);
});
