import { DAY } from "../../base/clock.js";
import type { Sql, SqlParameter } from "../drivers/database.js";
import type { PaymentState, StoredPayment } from "./payment-table.js";

const PAID = "state not in ('open', 'closed')";

/** The total of one runner's payments in one state on one day. */
export interface DailyTotal {
  runner: string;
  /** The start of the day, in UTC. */
  day: number;
  state: Exclude<PaymentState, "open" | "closed">;
  msats: number;
}

export interface PaymentSearch {
  state?: string;
  wallet?: string;
  after?: Pick<StoredPayment, "time" | "hash">;
}

/** An operator's read-only view of the payments that were received. */
export class EarningsView {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Sums about `rows` payments after the time. If there may be more, `next` is the time to continue from. */
  async sums(after: number, rows: number): Promise<{ sums: DailyTotal[]; next?: number }> {
    const [end] = await this.#sql.all<{ time: number }>(
      "select time from payments where time > $1 order by time limit 1 offset $2",
      after,
      rows,
    );
    const sums = await this.#sql.all<DailyTotal>(
      `select runner, time - time % ${DAY} as day, state, cast(sum(msats) as bigint) as msats from payments
       where time > $1 and time <= $2 and ${PAID} group by 1, 2, 3`,
      after,
      end?.time ?? Number.MAX_SAFE_INTEGER,
    );
    return { sums: sums.map((sum) => ({ ...sum, runner: JSON.parse(sum.runner) })), next: end?.time };
  }

  /** Returns a page of the matching payments, oldest first. */
  async page({ state, wallet, after }: PaymentSearch, limit: number): Promise<StoredPayment[]> {
    const parameters: SqlParameter[] = [];
    const bound = (value: SqlParameter): string => `$${parameters.push(value)}`;
    const conditions = [
      state ? `state = ${bound(state)}` : PAID,
      wallet && `wallet = ${bound(wallet)}`,
      after && `(time, hash) > (${bound(after.time)}, ${bound(after.hash)})`,
    ];
    const rows = await this.#sql.all<{ record: string }>(
      `select record from payments where ${conditions.filter(Boolean).join(" and ")}
       order by time, hash limit ${bound(limit)}`,
      ...parameters,
    );
    return rows.map(({ record }) => JSON.parse(record));
  }
}
