import { MINUTE } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { isCommandUnavailable } from "../../wallet/nip47.js";
import type { Wallet, WalletInfo } from "../../wallet/wallet.js";
import { type CheckResult, fail, ok, warn, withCheckTimeout } from "./check-result.js";

const TEST_INVOICE = { msats: 1000, description: "A test by openagents doctor. Do not pay it.", ttl: MINUTE };

/** Proves that selling works, by making an invoice of one sat and looking it up. No money moves. */
export async function checkWallet(wallet: Wallet): Promise<CheckResult[]> {
  const step = <Result>(doing: string, request: (signal: AbortSignal) => Promise<Result>): Promise<Result> =>
    withCheckTimeout(request).catch((error: unknown) => {
      const cause = messageOf(error).replace(/\.$/, "");
      throw new SetupError(
        `It did not ${doing}: ${cause}. See that the wallet is online and allows that, or make a new connection for NWC.`,
      );
    });
  const { hash } = await step("make an invoice", (signal) => wallet.makeInvoice(TEST_INVOICE, signal));
  const { state } = await step("look up an invoice", (signal) => wallet.lookup(hash, signal));
  if (state !== "open") return [fail(`It calls a new, unpaid invoice "${state}". Sell with another wallet.`)];
  const sells = ok("It made an invoice of 1 sat and looked it up, so it can sell.");
  const info = await step("describe itself", (signal) => wallet.info(signal).catch(ignoreUnavailable));
  if (!info) return [sells, ok("It does not say what else it allows. Refunds and sub-jobs need pay_invoice.")];
  return [sells, ...warnings(info)];
}

/** A receive-only LNbits connection may not call `get_info`. */
function ignoreUnavailable(error: unknown): undefined {
  if (isCommandUnavailable(error)) return undefined;
  throw error;
}

function warnings({ methods, notifies }: WalletInfo): CheckResult[] {
  return [
    !methods.includes("pay_invoice") && warn("It cannot pay for sub-jobs or refunds. Allow pay_invoice for those."),
    !methods.includes("list_transactions") &&
      warn(
        "It cannot read its history, so a zap or a payment during an outage may go unproven. Allow list_transactions.",
      ),
    !notifies && warn("It sends no notifications, so paid jobs start later. Allow them, if the wallet can."),
  ].filter((result) => result !== false);
}
