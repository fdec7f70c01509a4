import { afterEach, describe, expect, test, vi } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { silentLogger } from "../../src/base/logger.js";
import { defineRunner } from "../../src/index.js";
import { NodeWallet } from "../../src/node/context/node-wallet.js";
import { JobBilling } from "../../src/node/worker/job-billing.js";
import { toRunnerDescription } from "../../src/node/worker/messages.js";
import * as transitions from "../../src/pool/jobs/transitions.js";
import { readHello } from "../../src/pool/nodes/hello.js";
import { WALLET_DIALECTS, type WalletDialect } from "../../src/testing/play-wallet/index.js";
import * as sats from "../../src/wallet/sats.js";
import * as walletProof from "../../src/wallet/wallet-proof.js";
import { RAN_ONCE } from "../faults/scene.js";
import { dialectRig } from "../wallet/dialect-rig.js";
import { AWAY, PRICE, sellingScene } from "./scene.js";

afterEach(() => void vi.restoreAllMocks());

const RULES = {
  async "a price is rounded up to whole sats"(dialect) {
    const { customer, clock } = await sellingScene({ dialect });
    const order = customer.ask({ price: 1500, extra: 1, paysAfter: 0 });
    await clock.advance(20 * SECOND);
    expect([order.bills.map(({ msats }) => msats), order.outcomes]).toMatchObject([[2000, 1000], [{ type: "result" }]]);
    const { meta } = toRunnerDescription(defineRunner({ name: "odd", price: 1500, run: () => "" }), 0);
    expect(JSON.parse(meta).prices).toMatchObject([{ amount: 2000 }]);
  },

  async "a customer is told within 30 s that there is no invoice"(dialect) {
    const { customer, clock, setWalletFaults, world } = await sellingScene({ dialect });
    for (const faults of [AWAY, { refuse: () => "EXPIRED" }]) {
      setWalletFaults(faults);
      const order = customer.ask({ price: PRICE });
      await clock.advance(30 * SECOND);
      expect([order.outcomes, world.runs]).toMatchObject([
        [{ text: expect.stringContaining("not make an invoice") }],
        [],
      ]);
    }
  },

  async "a result that went out unbilled is billed once when the wallet is back, even after restarts"(dialect) {
    const { customer, clock, setWalletFaults, outcome, ledgerOf, world } = await sellingScene({ dialect });
    setWalletFaults(AWAY);
    const order = customer.ask({ service: "serial", price: PRICE, scheme: "nip44", paysAfter: 0 });
    expect([await outcome(order), order.bills, await ledgerOf(order)]).toEqual([RAN_ONCE, [], [`open ${PRICE}`]]);
    for (const host of world.hosts) host.kill();
    await world.start();
    await clock.advance(MINUTE);
    setWalletFaults({});
    await clock.advance(MINUTE);
    expect([order.bills.length, await ledgerOf(order)]).toEqual([1, [`earned ${PRICE}`]]);
  },

  async "a node must prove that it has the wallet that it names"(dialect) {
    const { wallet, neighbour } = dialectRig(dialect);
    const hello = { process: "one", name: "", description: "", picture: "", runners: [], wallet: wallet.id };
    const join = (walletProof: string) => () => readHello("node", { ...hello, walletProof }, LIMITS).wallet;
    expect(join(wallet.proofFor("node"))()).toBe(wallet.id);
    const forged = { ...JSON.parse(neighbour.proofFor("node")), pubkey: JSON.parse(wallet.proofFor("node")).pubkey };
    for (const proof of ["", "null", neighbour.proofFor("node"), wallet.proofFor("other"), JSON.stringify(forged)])
      expect(join(proof)).toThrow("does not prove");
  },
} satisfies Record<string, (dialect: WalletDialect) => Promise<void>>;

describe.each(WALLET_DIALECTS)("with %s", (dialect) => {
  test.each(Object.entries(RULES))("%s", (_, rule) => rule(dialect));
});

const { transition } = transitions;

const SABOTAGE: Record<keyof typeof RULES, () => unknown> = {
  "a price is rounded up to whole sats": () => vi.spyOn(sats, "roundUpToSats").mockImplementation((msats) => msats),
  "a customer is told within 30 s that there is no invoice": () =>
    vi
      .spyOn(transitions, "transition")
      .mockImplementation((record, ...rest) => transition({ ...record, unpricedSince: undefined }, ...rest)),
  "a result that went out unbilled is billed once when the wallet is back, even after restarts": () =>
    vi.spyOn(JobBilling.prototype, "billForResult").mockResolvedValue({}),
  "a node must prove that it has the wallet that it names": () =>
    vi.spyOn(walletProof, "provesWallet").mockReturnValue(true),
};

test.each(Object.keys(SABOTAGE))("it is noticed if this does not hold: %s", async (rule) => {
  SABOTAGE[rule]();
  await expect(RULES[rule]("alby-hub")).rejects.toMatchObject({ name: "AssertionError" });
});

test("a result that was not delivered is not billed later", async () => {
  const { customer, clock, setWalletFaults, outcome, ledgerOf, relay } = await sellingScene();
  relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
  setWalletFaults(AWAY);
  const order = customer.ask({ service: "serial", price: PRICE, padding: 20_000 });
  expect(await outcome(order)).toHaveProperty("error");
  setWalletFaults({});
  await clock.advance(MINUTE);
  expect([order.bills, await ledgerOf(order)]).toEqual([[], [`closed ${PRICE}`]]);
});

test("a request for payment that failed is not billed, and later ones work", async () => {
  const faults = { refuse: (): string | undefined => "INTERNAL" };
  const { clock, wallet } = dialectRig("standard", faults);
  const deps = { clock, log: silentLogger, signal: new AbortController().signal, job: { id: "job" }, account: null };
  const report = vi.fn(({ amount }) => billing.credit(amount));
  const billing = new JobBilling({ ...deps, report, nodeWallet: new NodeWallet({ ...deps, wallet }) });
  const failed = billing.request(7000).catch(() => "failed");
  await clock.advance(MINUTE);
  expect(await failed).toBe("failed");
  faults.refuse = () => undefined;
  await Promise.all([billing.request(1000), billing.request(2000)]);
  expect(report.mock.calls.map(([{ amount }]) => amount)).toEqual([1000, 3000]);
});
