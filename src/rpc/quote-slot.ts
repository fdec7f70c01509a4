/**
 * A runner whose slots are all busy opens one more, in which it only prices jobs, so that a queued customer gets an
 * invoice at once. It is requested like a lent slot, and its offers have this in place of a lender.
 */
export const QUOTE_SLOT = "quote";

/** The `lender` with which a node requests a runner's quote slot. Each loan needs a name of its own. */
export function quoteSlotOf(runner: string): string {
  return `${QUOTE_SLOT} ${runner}`;
}
