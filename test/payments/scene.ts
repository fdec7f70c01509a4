import { expect, onTestFinished } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { LIMITS, type Limits } from "../../src/base/limits.js";
import { DEBT_REASONS } from "../../src/store/tables/payment-table.js";
import type { PlayFaults } from "../../src/testing/play-wallet/index.js";
import { scene } from "../faults/scene.js";
import type { JobSpec, Order } from "../simulation/world/customer.js";
import type { NodeHost } from "../simulation/world/hosts.js";
import type { Shape } from "../simulation/world/world.js";

export const PRICE = 5000;
export const AWAY: PlayFaults = { loseRequest: () => true, notification: () => [] };

/** A simulated pool, and a node for each of the wallets. */
export async function sellingScene(
  { wallets = ["shop"], ...shape }: Partial<Shape> = {},
  limits: Partial<Limits> = {},
) {
  const usual = { ...LIMITS };
  Object.assign(LIMITS, limits);
  onTestFinished(() => void Object.assign(LIMITS, usual));
  const staged = await scene({ wallets, nodes: wallets.length, ...shape });
  const { world, clock, customer } = staged;

  return {
    ...staged,
    node: world.nodes[0] as NodeHost,

    /** Asks for a priced job, and waits for its invoice. */
    async billed(spec: JobSpec = {}) {
      const order = customer.ask({ price: PRICE, ...spec });
      await world.until(() => order.bills.length > 0, MINUTE);
      return order;
    },

    pay: ({ bills }: Order) => world.bank.pay("customer", bills.at(-1)?.bolt11 ?? expect.unreachable()),

    /** The job's lines in the ledger, in alphabetical order. */
    async ledgerOf({ id }: Order) {
      const payments = await world.disk.inspect((tables) => tables.payments.ofJob(id));
      const lines = payments.map(({ state, msats, reason }) => [
        state,
        msats,
        ...(state === "owed" ? [reason && DEBT_REASONS[reason]] : []),
      ]);
      return lines.map((line) => line.join(" ")).sort();
    },

    /** Replaces the wallets' faults. */
    setWalletFaults(faults: PlayFaults) {
      for (const key of Object.keys(world.walletFaults)) Reflect.deleteProperty(world.walletFaults, key);
      Object.assign(world.walletFaults, faults);
    },

    /** Skips a long time cheaply: all processes are frozen during it, and then get two minutes to catch up. */
    async sleepFor(duration: number) {
      for (const { process } of world.hosts) process?.freeze();
      await clock.advance(duration);
      for (const { process } of world.hosts) process?.thaw();
      await clock.advance(2 * MINUTE);
    },
  };
}
