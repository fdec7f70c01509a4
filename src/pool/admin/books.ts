import { sleep } from "../../base/clock.js";
import { oneOf, text } from "../../base/settings/formats.js";
import { type Sum, Takings } from "../../store/takings.js";
import { type Earnings, MAX_PAGE, type PaymentPage, type PaymentQuery, type Totals } from "./admin.js";
import { anyNumber, optional, pageSize, required } from "./arguments.js";
import type { SearchParts } from "./job-search.js";
import { viewOf } from "./job-views.js";

const SLICE = 5000;
const paidState = oneOf(["earned", "held", "owed", "refunded"]);

export async function earningsOf({ store, clock }: SearchParts): Promise<Earnings> {
  const sums: Sum[] = [];
  for (let after = -1; ; await sleep(clock, 0)) {
    const slice = await store.read((tables) => tables.of(Takings).sums(after, SLICE));
    sums.push(...slice.sums);
    if (slice.next === undefined) break;
    after = slice.next;
  }
  const byDay = totalsBy(sums, ({ day }) => new Date(day).toISOString().slice(0, 10));
  return {
    total: totalsBy(sums, () => "")[0]?.[1] ?? nothing(),
    byRunner: totalsBy(sums, ({ runner }) => runner).map(([runner, totals]) => ({ runner, ...totals })),
    byDay: byDay.map(([day, totals]) => ({ day, ...totals })).reverse(),
  };
}

export async function paymentPage({ store }: SearchParts, query: PaymentQuery): Promise<PaymentPage> {
  const limit = optional("limit", query.limit, pageSize) ?? MAX_PAGE;
  const search = {
    state: optional("state", query.state, paidState),
    wallet: optional("wallet", query.wallet, text),
    after: query.after && {
      time: required("after.time", query.after.time, anyNumber),
      hash: required("after.hash", query.after.hash, text),
    },
  };
  const found = await store.read((tables) => tables.of(Takings).page(search, limit + 1));
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { payments: found.slice(0, limit).map(viewOf), next: last && { time: last.time, hash: last.hash } };
}

/** In the order of their keys. */
function totalsBy(sums: Sum[], keyOf: (sum: Sum) => string): [string, Totals][] {
  const groups = new Map<string, Totals>();
  for (const sum of sums) {
    const totals = groups.get(keyOf(sum)) ?? nothing();
    totals[sum.state] += sum.msats;
    groups.set(keyOf(sum), totals);
  }
  return [...groups].sort(([a], [b]) => a.localeCompare(b));
}

function nothing(): Totals {
  return { earned: 0, held: 0, owed: 0, refunded: 0 };
}
