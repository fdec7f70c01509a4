const FIRST_DELAY = 250;
const LONGEST_DELAY = 5000;

/**
 * Exponential back-off: returns the milliseconds to wait after this many failures in a row. The jitter keeps peers that
 * failed together from retrying together.
 */
export function backoff(failures: number, first = FIRST_DELAY, longest = LONGEST_DELAY): number {
  const delay = Math.min(longest, first * 2 ** (failures - 1) * (1 + Math.random()));
  return Math.round(delay === longest ? delay * (1 - Math.random() / 4) : delay);
}
