/** Rounds millisats up to whole sats, since real wallets make invoices for nothing finer. */
export function roundUpToSats(msats: number): number {
  return Math.ceil(msats / 1000) * 1000;
}

/** Rounds millisats down to whole sats, for an amount that must not be exceeded. */
export function roundDownToSats(msats: number): number {
  return Math.floor(msats / 1000) * 1000;
}
