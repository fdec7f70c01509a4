import { afterEach, expect, test, vi } from "vitest";
import type { WalletDialect } from "../../src/testing/play-wallet/index.js";
import { LookupPacer } from "../../src/wallet/lookup-pacer.js";
import * as nip47 from "../../src/wallet/nip47.js";
import { Nip47Wallet } from "../../src/wallet/nip47-wallet.js";
import * as proof from "../../src/wallet/payment-proof.js";
import * as transaction from "../../src/wallet/transaction.js";
import { OutcomeUnknown } from "../../src/wallet/wallet.js";
import { RULES } from "./dialect-rules.js";

// Each case removes one safeguard, to show that the rule which needs it fails with that wallet's dialect.

const { judgeLookup } = proof;
const { readTransaction } = transaction;
const { nip47Error } = nip47;

afterEach(() => void vi.restoreAllMocks());

const misread = (change: (fields) => object) => () =>
  vi.spyOn(transaction, "readTransaction").mockImplementation((one) => readTransaction({ ...one, ...change(one) }));
const misjudge = (change: (evidence) => object) => () =>
  vi.spyOn(proof, "judgeLookup").mockImplementation((found, one) => judgeLookup(found, { ...one, ...change(one) }));
const doubt = (doubted: string) => () =>
  vi
    .spyOn(nip47, "nip47Error")
    .mockImplementation((method, code, text) =>
      code === doubted ? new OutcomeUnknown() : nip47Error(method, code, text),
    );

const believeDates = misread(({ settled_at }) => ({ state: settled_at ? "settled" : "pending" }));

function believeLookups() {
  vi.spyOn(Nip47Wallet.prototype, "received").mockImplementation(async function (this: Nip47Wallet, hash) {
    const found = await this.lookup(hash);
    return found.state === "settled" ? found : undefined;
  });
}

const CASES: [string, WalletDialect, keyof typeof RULES, () => unknown][] = [
  [
    "believes settled_at",
    "lnbits",
    "an invoice that expired unpaid is closed, however late it is looked up",
    believeDates,
  ],
  ["believes settled_at", "lnbits", "a payment that failed without a reply is never taken as paid", believeDates],
  ["believes a lookup of a zap", "coinos", "a zap counts only if it is paid, and to our own account", believeLookups],
  [
    "needs a payment hash",
    "coinos",
    "a payment from an account with the same wallet is seen",
    misread(() => ({ invoice: undefined })),
  ],
  [
    "finds nothing in the history",
    "lnbits",
    "a paid invoice is found however late, behind pages of later payments",
    misjudge(() => ({ history: async () => [] })),
  ],
  [
    "takes expired for failed",
    "alby-hub",
    "a payment in flight past its invoice's life is not taken as failed",
    misread(({ state }) => ({ state: state === "expired" ? "failed" : state })),
  ],
  [
    "goes by its own clock",
    "standard",
    "a clock that is 11 minutes fast closes no invoice",
    misjudge(({ walletTime }) => ({ walletTime: walletTime + 11 * 60_000 })),
  ],
  [
    "forgets a refusal",
    "electrum",
    "a payment that certainly failed fails at once",
    misjudge(() => ({ payRefused: false })),
  ],
  ["doubts INTERNAL", "lnbits", "a payment that certainly failed fails at once", doubt("INTERNAL")],
  ["doubts INTERNAL", "coinos", "a payment that certainly failed fails at once", doubt("INTERNAL")],
  ["doubts EXPIRED", "alby-hub", "a payment that certainly failed fails at once", doubt("EXPIRED")],
  ["looks up no fee", "lnbits", "a payment counts with its fee", misread(() => ({ fees_paid: 0 }))],
  [
    "does not pace its lookups",
    "coinos",
    "eight unpaid invoices keep no customer waiting for more than a retry",
    () => vi.spyOn(LookupPacer.prototype, "delay", "get").mockReturnValue(0),
  ],
  [
    "learns nothing from a refusal",
    "coinos",
    "a rate limit is learned, and then leaves room for new invoices",
    () => vi.spyOn(LookupPacer.prototype, "refused").mockReturnValue(),
  ],
];

test.each(CASES)("a product that %s is noticed with %s: %s", async (_, dialect, rule, sabotage) => {
  sabotage();
  await expect(RULES[rule](dialect)).rejects.toMatchObject({ name: "AssertionError" });
});
