import type { Sql } from "../drivers/database.js";

/**
 * Elects one watcher for each wallet to look up its invoices, so that the load on a wallet does not grow with the
 * number of nodes.
 */
export class WalletLeaseTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Takes or renews the lease. Returns false if another watcher holds it. */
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
