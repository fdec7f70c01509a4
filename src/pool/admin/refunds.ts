import { type Clock, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { publicKey } from "../../base/settings/formats.js";
import { withTimeout } from "../../base/timeout.js";
import { PROFILE } from "../../nip90/kinds.js";
import { type NostrEvent, newestFirst } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import type { Attempts } from "../../wallet/attempts.js";
import { StoredAttempts } from "../payments/stored-attempts.js";
import { requiredArgument } from "./arguments.js";

const PROFILE_TIMEOUT = 10 * SECOND;
/** Room for forged profiles beside the real one. */
const CANDIDATES = 20;

/** The pool's part in a refund. The wallet is elsewhere. An attempt's purpose is the hash of the debt. */
export interface Refunds extends Attempts {
  /** The Lightning address in the customer's latest genuine profile on the pool's relays. */
  addressOf(customer: string): Promise<string | undefined>;
  /** Marks the debt as refunded, given an attempt that has paid it. */
  settle(debt: string): Promise<void>;
}

export interface RefundsDeps {
  store: Store;
  relays: RelaySet;
  clock: Clock;
  verify(event: NostrEvent): boolean;
}

export function createRefunds(deps: RefundsDeps): Refunds {
  const { store } = deps;
  const attempts = new StoredAttempts(store, "refunds");
  return {
    find: (debt) => attempts.find(debt),
    end: (hash, ending) => attempts.end(hash, ending),
    addressOf: async (customer) => addressOf(deps, requiredArgument("customer", customer, publicKey)),

    async begin(attempt) {
      // From this commit on the job cannot be retried, so no customer gets both the money and the result.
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

async function addressOf({ relays, clock, verify }: RefundsDeps, customer: string): Promise<string | undefined> {
  const filter = { kinds: [PROFILE], authors: [customer], limit: CANDIDATES };
  const answers = await withTimeout(clock, PROFILE_TIMEOUT, (late) =>
    Promise.all(relays.links.map((link) => link.query(filter, late).catch(() => []))),
  );
  const profile = answers
    .flat()
    .sort(newestFirst)
    .find((event) => event.kind === PROFILE && event.pubkey === customer && verify(event));
  const { lud16 } = parseFields(profile?.content ?? "");
  return typeof lud16 === "string" && lud16.trim() ? lud16.trim() : undefined;
}
