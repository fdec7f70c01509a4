import { openMarket } from "../../nip90/market.js";

/** A pool with no node, on a fake clock. `settle` moves the clock for as long as one call needs. */
export async function openBarePool() {
  const market = await openMarket();
  await market.stop();
  const pool = await market.start();
  await market.leave();
  const settle = async <T>(call: Promise<T>) => (await Promise.all([call, market.clock.advance(100)]))[0];
  return { ...market, pool, settle };
}
