import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { HOUR, MINUTE, SECOND, toSeconds } from "../../src/base/clock.js";
import { Identity } from "../../src/nostr/identity.js";
import { encodeInvoice } from "../../src/testing/play-wallet/encode-invoice.js";
import { playWalletId, WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { hashOfDescription } from "../../src/wallet/invoice.js";
import { RAN_ONCE } from "../faults/scene.js";
import type { Order } from "../simulation/world/customer.js";
import { CUSTOMER, POOL } from "../simulation/world/keys.js";
import { RemoteWallet } from "../simulation/world/wallet.js";
import { PRICE, sellingScene as sceneOf } from "./scene.js";

const SILENT = { notification: () => [] };

function spyOnLookups() {
  const lookup = vi.spyOn(RemoteWallet.prototype, "lookup");
  onTestFinished(() => lookup.mockRestore());
  return lookup;
}

describe.each(WALLET_DIALECTS)("with %s", (dialect) => {
  const sellingScene: typeof sceneOf = (shape, limits) => sceneOf({ dialect, ...shape }, limits);

  describe("a wallet's invoices", () => {
    test.each(["kill", "terminate"] as const)("are looked up by one node, and after its %s by another", async (end) => {
      const { billed, pay, outcome, setWalletFaults, clock, world } = await sellingScene({
        wallets: ["shop", "shop", "shop"],
      });
      const lookup = spyOnLookups();
      setWalletFaults(SILENT);
      const order = await billed();
      for (const leaving of world.nodes.slice(0, 2)) {
        lookup.mockClear();
        await clock.advance(30 * SECOND);
        expect(new Set(lookup.mock.contexts).size).toBe(1);
        leaving[end]();
        await clock.advance(SECOND);
      }
      pay(order);
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });

    test("are looked up four times a second at most when 1,000 are open, and a new one is found soon", async () => {
      const { billed, pay, run, setWalletFaults, clock, world } = await sellingScene({ wallets: ["shop", "shop"] });
      const invoice = { bolt11: "", msats: PRICE, expiresAt: clock.now() + HOUR };
      const open = {
        wallet: playWalletId(world.bank, "shop"),
        state: "open",
        msats: PRICE,
        time: clock.now(),
        invoice,
      } as const;
      await world.disk.inspect(async (tables) => {
        for (let n = 0; n < 1000; n++)
          await tables.payments.add({ ...open, hash: `hash ${n}`, job: `job ${n}`, runner: "", customer: "" });
      });
      setWalletFaults(SILENT);
      await clock.advance(4 * MINUTE);
      const lookup = spyOnLookups();
      await clock.advance(MINUTE);
      expect(lookup.mock.calls.length).toSatisfy(
        (count: number) => count > (dialect === "coinos" ? 20 : 200) && count <= 241,
      );
      const order = await billed();
      const { at } = pay(order);
      expect((await run(order)).at - at).toBeLessThan((dialect === "coinos" ? 10 : 3) * SECOND);
    });
  });

  describe("a zap", () => {
    const sender = new Identity(randomBytes(32));

    async function zapping(shape = {}) {
      const staged = await sellingScene(shape);
      const { world, relay, clock } = staged;
      let count = 0;
      const request = ({ bills }: Order) => {
        const tags = [
          ["p", POOL.pubkey],
          ["e", bills[0]?.event ?? ""],
        ];
        return JSON.stringify(sender.sign({ kind: 9734, created_at: ++count, content: "", tags }));
      };
      async function receipt(bolt11: string, text: string) {
        const tags = [
          ["p", POOL.pubkey],
          ["bolt11", bolt11],
          ["description", text],
        ];
        relay.add(CUSTOMER.sign({ kind: 9735, created_at: toSeconds(clock.now()), content: String(++count), tags }));
        await clock.advance(3 * SECOND);
      }
      function prepare(order: Order, msats = PRICE, account = "shop") {
        const text = request(order);
        world.bank.deposit(account);
        const invoice = world.bank.issue(account, { msats, description: text, ttl: HOUR }, true);
        return {
          invoice,
          pay: () => world.bank.pay("customer", invoice.bolt11),
          tell: () => receipt(invoice.bolt11, text),
        };
      }
      async function zap(...terms: Parameters<typeof prepare>) {
        const prepared = prepare(...terms);
        prepared.pay();
        await prepared.tell();
        return prepared;
      }
      return { ...staged, request, receipt, prepare, zap };
    }

    test.for([0, 49 * HOUR])(
      "counts if a restored pool finds its invoice after its receipt, %i ms later",
      async (later) => {
        const { world, clock, pool, node, billed, zap, ledgerOf } = await zapping({ deadRelay: true });
        const backup = await world.disk.backUp();
        const order = await billed();
        await world.restore(backup);
        await zap(order, PRICE);
        node.kill();
        await clock.advance(later);
        for (const host of [pool, node]) host.start();
        await clock.advance(5 * MINUTE);
        expect(await ledgerOf(order)).toContainEqual(expect.stringMatching(later ? /^owed 5000/ : /^earned 5000/));
      },
    );

    test("pays for its job once, however often it is told, and the invoice's expiry then ends nothing", async () => {
      const { billed, zap, ledgerOf, outcome } = await zapping();
      const order = await billed({ ttl: MINUTE, duration: 110 * SECOND });
      await (await zap(order, PRICE + 1)).tell();
      expect(await outcome(order)).toEqual(RAN_ONCE);
      expect(await ledgerOf(order)).toEqual([`closed ${PRICE}`, `earned ${PRICE + 1}`]);
    });

    test("does not count before it is paid, and that receipt does not hide the true one", async () => {
      const { billed, prepare, ledgerOf, outcome, world } = await zapping();
      const order = await billed();
      const zap = prepare(order);
      await zap.tell();
      expect([await ledgerOf(order), world.runs]).toEqual([[`open ${PRICE}`], []]);
      zap.pay();
      await zap.tell();
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });

    test("does not count if it went to another wallet, or is another payment of ours", async () => {
      const { billed, zap, request, receipt, ledgerOf, world, clock } = await zapping();
      const [order, other] = [await billed(), await billed()];
      await zap(order, PRICE, "rival");
      const tip = world.bank.issue("shop", { msats: PRICE, description: "A tip", ttl: HOUR });
      world.bank.pay("customer", tip.bolt11);
      for (const invoice of [tip, (await zap(other)).invoice]) {
        const text = request(order);
        await receipt(
          encodeInvoice(
            { ...invoice, description: undefined, descriptionHash: hashOfDescription(text) },
            randomBytes(32),
          ),
          text,
        );
      }
      await clock.advance(10 * SECOND);
      expect([await ledgerOf(order), world.runsOf(order)]).toEqual([[`open ${PRICE}`], []]);
    });

    test("that is short is owed, and the job waits on", async () => {
      const { billed, zap, pay, ledgerOf, outcome, world } = await zapping();
      const order = await billed();
      await zap(order, PRICE - 1);
      expect(world.runs).toEqual([]);
      pay(order);
      await outcome(order);
      expect(await ledgerOf(order)).toEqual([
        `earned ${PRICE}`,
        `owed ${PRICE - 1} The payment was less than the price.`,
      ]);
    });

    test.each([
      ["zap", "pay"],
      ["pay", "zap"],
      ["zap", "zap"],
    ] as const)("and a second payment: of a %s and a %s, the second is owed", async (...ways) => {
      const staged = await zapping();
      const order = await staged.billed({ duration: 30 * SECOND });
      for (const way of ways) await staged[way](order);
      expect(await staged.outcome(order)).toEqual(RAN_ONCE);
      const paid = (await staged.ledgerOf(order)).filter((line) => !line.startsWith("open"));
      expect(paid).toEqual([`earned ${PRICE}`, `owed ${PRICE} The job was paid for twice.`]);
    });

    test("is found after a restart of both pool and node", async () => {
      const { billed, zap, outcome, world } = await zapping();
      const order = await billed();
      for (const host of world.hosts) host.kill();
      await zap(order);
      await world.start();
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });
  });
});
