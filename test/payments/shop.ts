import type { NostrEvent } from "nostr-tools";
import { systemClock } from "../../src/base/clock.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { startRig } from "../support/rig.js";

/** The rig, with a bank whose accounts are reached by NIP-47. */
export async function openShop(options: Parameters<typeof startRig>[0] = {}, wallet = {}, start = startRig) {
  const bank = new PlayBank({ clock: systemClock });
  for (const account of ["customer", "buyer"]) bank.deposit(account, 1_000_000);
  const rig = await start({ ...options, wallet: { bank, ...wallet } });
  const nwc = (account = "shop") => ({ NWC: rig.network.nwc(account) });
  const pay = (event: NostrEvent) => bank.pay("customer", amountOf(event).bolt11);
  return { ...rig, bank, nwc, pay };
}

export function amountOf({ tags }: NostrEvent) {
  const [, msats, bolt11 = ""] = tags.find(([name]) => name === "amount") ?? [];
  return { msats: Number(msats), bolt11 };
}
