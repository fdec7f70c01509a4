import { sleep } from "../../base/clock.js";
import { anyWholeNumber, oneOf, text } from "../../base/settings/formats.js";
import type { DailyTotal } from "../../store/tables/earnings-view.js";
import { type EarningsReport, MAX_PAGE, type PaymentPage, type PaymentQuery, type PaymentTotals } from "./admin.js";
import { optionalArgument, pageSize, requiredArgument } from "./arguments.js";
import type { AdminQueryDeps } from "./job-search.js";
import { paymentView } from "./job-views.js";

const SLICE = 5000;
const paidState = oneOf(["earned", "held", "owed", "refunded"]);

/** Sums all payments. It reads them in slices, and lets jobs run in between. */
export async function readEarnings({ store, clock }: AdminQueryDeps): Promise<EarningsReport> {
  const sums: DailyTotal[] = [];
  for (let after = -1; ; await sleep(clock, 0)) {
    const slice = await store.read((tables) => tables.earnings.sums(after, SLICE));
    sums.push(...slice.sums);
    if (slice.next === undefined) break;
    after = slice.next;
  }
  const byDay = totalsBy(sums, ({ day }) => new Date(day).toISOString().slice(0, 10));
  return {
    total: totalsBy(sums, () => "")[0]?.[1] ?? zeroTotals(),
    byRunner: totalsBy(sums, ({ runner }) => runner).map(([runner, totals]) => ({ runner, ...totals })),
    byDay: byDay.map(([day, totals]) => ({ day, ...totals })).reverse(),
  };
}

export async function readPaymentPage({ store }: AdminQueryDeps, query: PaymentQuery): Promise<PaymentPage> {
  const limit = optionalArgument("limit", query.limit, pageSize) ?? MAX_PAGE;
  const search = {
    state: optionalArgument("state", query.state, paidState),
    wallet: optionalArgument("wallet", query.wallet, text),
    after: query.after && {
      time: requiredArgument("after.time", query.after.time, anyWholeNumber),
      hash: requiredArgument("after.hash", query.after.hash, text),
    },
  };
  const found = await store.read((tables) => tables.earnings.page(search, limit + 1));
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { payments: found.slice(0, limit).map(paymentView), next: last && { time: last.time, hash: last.hash } };
}

/** Adds up the sums by key, and sorts the groups by key. */
function totalsBy(sums: DailyTotal[], keyOf: (sum: DailyTotal) => string): [string, PaymentTotals][] {
  const groups = new Map<string, PaymentTotals>();
  for (const sum of sums) {
    const totals = groups.get(keyOf(sum)) ?? zeroTotals();
    totals[sum.state] += sum.msats;
    groups.set(keyOf(sum), totals);
  }
  return [...groups].sort(([a], [b]) => a.localeCompare(b));
}

function zeroTotals(): PaymentTotals {
  return { earned: 0, held: 0, owed: 0, refunded: 0 };
}
