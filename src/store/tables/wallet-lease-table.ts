import type { Sql } from "../drivers/database.js";

/** Which connection looks up each wallet's invoices. There is one, so the wallet's load does not grow with the nodes. */
export class WalletLeaseTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Takes or renews the lease, and says whether the watcher has it. */
  async lease(wallet: string, watcher: string, now: number, until: number): Promise<boolean> {
    const rows = await this.#sql.all(
      `insert into wallets (id, watcher, until) values ($1, $2, $4)
       on conflict (id) do update set watcher = $2, until = $4 where wallets.watcher = $2 or wallets.until <= $3
       returning id`,
      ...[wallet, watcher, now, until],
    );
    return rows.length > 0;
  }

  async release(wallet: string, watcher: string): Promise<void> {
    await this.#sql.run("delete from wallets where id = $1 and watcher = $2", wallet, watcher);
  }
}
