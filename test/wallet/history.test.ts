import { expect, onTestFinished, test, vi } from "vitest";
import { HOUR, MINUTE, SECOND, toSeconds } from "../../src/base/clock.js";
import { dialectNamed } from "../../src/testing/play-wallet/dialects.js";
import type { PlayFaults } from "../../src/testing/play-wallet/index.js";
import { nip47Error } from "../../src/wallet/nip47.js";
import { dialectRig } from "./dialect-rig.js";
import { LONG_HISTORY } from "./dialect-rules.js";
import { ORDER } from "./rig.js";

/** A Coinos account with enough money for a long history. Its dialect needs the history most, and has a rate limit. */
function coinos(faults: PlayFaults = {}) {
  const rig = dialectRig("coinos", { notification: () => [], ...faults }, 10 ** 9);
  const { bank, wallet } = rig;
  const newInvoice = () => bank.issue("outsider", { ...ORDER, ttl: 2 * HOUR });
  return {
    ...rig,
    newInvoice,
    spend(count: number) {
      for (let n = 0; n < count; n++) bank.pay("shop", newInvoice().bolt11);
    },
    /** Puts `handle` in front of each request to the wallet. */
    intercept(handle) {
      const request = wallet.request.bind(wallet);
      wallet.request = async (method, params, ...rest) =>
        handle(method, params, () => request(method, params, ...rest));
    },
    /** Looks up a payment that has failed, and returns an object whose `state` follows the lookup. */
    lookUpFailed() {
      const { hash, bolt11 } = newInvoice();
      expect(() => bank.send("shop", bolt11, { fails: true })).toThrow();
      const lookup = { state: "waiting" };
      wallet.lookup(hash).then(
        ({ state }) => Object.assign(lookup, { state }),
        () => Object.assign(lookup, { state: "rejected" }),
      );
      return lookup;
    },
  };
}

test("a refund in flight is not taken as failed when the history moves up between two pages", async () => {
  const { bank, newInvoice, spend, intercept, refund } = coinos({
    reply: (method) => [method === "list_transactions" ? 300 : 0],
  });
  const invoice = newInvoice();
  spend(19);
  bank.send("shop", newInvoice().bolt11, { delay: 100, fails: true });
  intercept((method, params, send) => {
    if (method !== "pay_invoice") return send();
    bank.send("shop", params.invoice, { delay: 10 * MINUTE });
    throw nip47Error(method, "INTERNAL", "Timed out");
  });
  expect(await refund(invoice, false)).toBe("unknown");
});

test("a refund is found to have failed within one order, behind a long history", async () => {
  const { clock, newInvoice, spend, refund } = coinos({ route: () => ({ fails: true }) });
  spend(LONG_HISTORY);
  await clock.advance(HOUR);
  expect(await refund(newInvoice(), false)).toBe("failed");
});

test("a search ends though the rate limit lets only one request through after each pause", async () => {
  const { clock, spend, intercept, lookUpFailed } = coinos();
  spend(100);
  let count = 0;
  intercept((method, _, send) => {
    if (++count > 2 && count % 2 === 1) throw nip47Error(method, "RATE_LIMITED", "Too many requests.");
    return send();
  });
  const lookup = lookUpFailed();
  await clock.advance(MINUTE);
  expect(lookup.state).toBe("failed");
});

test("closing the wallet ends a search that waits for the rate limit", async () => {
  const { clock, wallet, spend, lookUpFailed } = coinos();
  spend(LONG_HISTORY);
  const lookup = lookUpFailed();
  await clock.advance(SECOND);
  expect(lookup.state).toBe("waiting");
  wallet.close();
  await clock.advance(0);
  expect([lookup.state, clock.pending]).toEqual(["rejected", 0]);
});

test.each(["OTHER", "NOT_IMPLEMENTED"])(
  "a payment is proven by a wallet that refuses `until` with %s",
  async (code) => {
    const { bank, wallet, intercept } = coinos();
    const { hash, bolt11 } = bank.issue("shop", ORDER);
    bank.pay("outsider", bolt11);
    intercept((method, { until }, send) => (until ? Promise.reject(nip47Error(method, code, "until")) : send()));
    expect(await wallet.received(hash)).toMatchObject({ hash, msats: ORDER.msats });
  },
);

test("a payment is proven even if the history has it long after its settled_at", async () => {
  const { clock, bank, wallet } = coinos();
  const { hash, bolt11 } = bank.issue("shop", ORDER);
  const settled_at = toSeconds(clock.now());
  await clock.advance(5 * MINUTE);
  bank.pay("outsider", bolt11);
  // Coinos takes that date from its Lightning node, and writes its ledger only once its server has seen the payment.
  const dialect = dialectNamed("coinos");
  const { lookup } = dialect;
  const spy = vi.spyOn(dialect, "lookup").mockImplementation((record, now) => ({ ...lookup(record, now), settled_at }));
  onTestFinished(() => spy.mockRestore());
  expect(await wallet.received(hash)).toMatchObject({ hash, msats: ORDER.msats });
});
