import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { publicKey } from "../../base/settings/formats.js";
import { PROFILE } from "../../nip90/kinds.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import type { Attempts } from "../../wallet/attempts.js";
import { StoredAttempts } from "../payments/stored-attempts.js";
import { requiredArgument } from "./arguments.js";

const PROFILE_TIMEOUT = 10 * SECOND;
/** How many profiles to ask for, so that a few forged ones cannot hide the real one. */
const CANDIDATES = 20;

/**
 * The pool's side of a refund. The `refund` command holds the wallet and pays, and records its attempts here. An
 * attempt's `purpose` is the payment hash of the debt.
 */
export interface Refunds extends Attempts {
  /** Returns the Lightning address in the customer's latest validly signed profile on the pool's relays. */
  addressOf(customer: string): Promise<string | undefined>;
  /** Marks the debt as refunded. Throws unless a recorded attempt has paid it. */
  settle(debt: string): Promise<void>;
}

export interface RefundsDeps {
  store: Store;
  relays: RelaySet;
}

export function createRefunds({ store, relays }: RefundsDeps): Refunds {
  const attempts = new StoredAttempts(store, "refunds");
  return {
    find: (debt) => attempts.find(debt),
    end: (hash, ending) => attempts.end(hash, ending),
    addressOf: async (customer) => addressOf(relays, requiredArgument("customer", customer, publicKey)),

    async begin(attempt) {
      // After this commit the job cannot be retried, so no customer gets both the refund and the result.
      const reserved = await store.write(async (tx) => {
        const debt = await tx.payments.lock(attempt.purpose);
        if (debt?.wallet !== attempt.walletId || debt.msats !== attempt.msats) return false;
        if (debt.state === "owed") await tx.payments.update({ ...debt, refunding: true });
        return debt.state === "owed" || debt.state === "refunded";
      });
      if (!reserved) throw new SetupError("This wallet does not owe that any more: the job may have been retried.");
      return attempts.begin(attempt);
    },

    async settle(hash) {
      if ((await attempts.find(hash))?.ending?.state !== "paid")
        throw new SetupError("The pool has not recorded the refund as paid. Run the command again; it pays once.");
      await store.write(async (tx) => {
        const debt = await tx.payments.lock(hash);
        if (debt) await tx.payments.update({ ...debt, state: "refunded" });
      });
    },
  };
}

async function addressOf(relays: RelaySet, customer: string): Promise<string | undefined> {
  const filter = { kinds: [PROFILE], authors: [customer], limit: CANDIDATES };
  const { events } = await relays.query(filter, { timeout: PROFILE_TIMEOUT }).catch((error: unknown) => {
    if (error instanceof NoRelayError) return { events: [] };
    throw error;
  });
  const profile = events.find((event) => event.kind === PROFILE && event.pubkey === customer);
  const { lud16 } = parseFields(profile?.content ?? "");
  return typeof lud16 === "string" && lud16.trim() ? lud16.trim() : undefined;
}
