import { SetupError } from "../../base/errors.js";
import type { Amount } from "../../nip90/job.js";
import { roundUpToSats } from "../../wallet/sats.js";
import { isMsats } from "../../wallet/untrusted.js";
import { JobRunner } from "./job-runner.js";

/**
 * Returns the price that a runner announces, in millisats, rounded up to whole sats. `fallback` is the node's default,
 * for a runner that sets none.
 */
export function listPrice(runner: JobRunner, fallback: number): number {
  const { name, prices } = runner.getMeta();
  if (prices === undefined) return computesPrice(runner) ? 0 : roundUpToSats(fallback);
  if (!Array.isArray(prices) || prices.length > 1 || !prices.every(isLightning)) {
    throw new SetupError(
      `Runner "${name}": meta.prices must be one price in whole millisats, as in [{ amount: 1000, currency: "bitcoin", protocol: "lightning" }].`,
    );
  }
  return roundUpToSats(prices[0]?.amount ?? 0);
}

/** Returns whether any job of this runner may cost money. */
export function isPriced(runner: JobRunner, fallback: number): boolean {
  return listPrice(runner, fallback) > 0 || computesPrice(runner);
}

export function computesPrice(runner: JobRunner): boolean {
  return runner.getPrice !== JobRunner.prototype.getPrice;
}

function isLightning(price?: Partial<Amount>): boolean {
  const { amount, currency = "bitcoin", protocol = "lightning" } = price ?? {};
  return isMsats(amount) && currency === "bitcoin" && protocol === "lightning";
}
