/** A rate is the output for this much input, both in the tokens' smallest units. */
export const RATE_SCALE = 10n ** 18n;

/** The least `minOut` that the policy accepts for this input. It rounds up, as the contract does. */
export function floorOf(amountIn: bigint, minRate: bigint): bigint {
  return (amountIn * minRate + RATE_SCALE - 1n) / RATE_SCALE;
}
