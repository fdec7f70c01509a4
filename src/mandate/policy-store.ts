import type { Clock } from "../base/clock.js";
import type { Database } from "../store/drivers/database.js";
import { openSqliteFile } from "../store/migrations/sqlite-file.js";
import type { Entitlement, PayOrder } from "./order.js";

/** Files that were written before this schema had a version already have these tables, under an agent's names. */
const MIGRATIONS = [
  `create table if not exists agent_values (key text primary key, json text not null, expires_at bigint not null);
   create table if not exists agent_log (
     id text primary key, type text not null, status text not null, at bigint not null, json text not null)`,
];

const NEVER = Number.MAX_SAFE_INTEGER;

/** One order to pay, as the audit log keeps it. An order that a crash interrupted stays `running`. */
export interface OrderLogEntry {
  id: string;
  type: "pay";
  args: PayOrder;
  /** `requester` is the key that signed the order, and `id` is the proposal. */
  cause: { trusted: false; requester: string; id: string };
  at: number;
  status: "running" | "done" | "refused" | "failed";
  reason?: string;
}

/** The policy's SQLite file: what each payment bought, and an audit log of orders. One process can open it at a time. */
export class PolicyStore {
  readonly #database: Database;

  static async open(path: string, clock: Clock): Promise<PolicyStore> {
    return new PolicyStore(await openSqliteFile(path, MIGRATIONS, clock));
  }

  private constructor(database: Database) {
    this.#database = database;
  }

  async findEntitlement(purpose: string, hash: string): Promise<Entitlement | undefined> {
    const text = "select json from agent_values where key = $1";
    const [row] = await this.#database.read((sql) => sql.all<{ json: string }>(text, entitlementKey(purpose, hash)));
    return row && JSON.parse(row.json);
  }

  saveEntitlement(purpose: string, hash: string, entitlement: Entitlement): Promise<void> {
    const text = "insert or replace into agent_values values ($1, $2, $3)";
    return this.#database.transaction((sql) =>
      sql.run(text, entitlementKey(purpose, hash), JSON.stringify(entitlement), NEVER),
    );
  }

  /** Adds an entry, or updates the one with the same id. */
  logOrder(entry: OrderLogEntry): Promise<void> {
    const { id, type, status, at } = entry;
    const text = `insert into agent_log values ($1, $2, $3, $4, $5)
                  on conflict (id) do update set status = excluded.status, json = excluded.json`;
    return this.#database.transaction((sql) =>
      sql.run(text, id, JSON.stringify(type), status, at, JSON.stringify(entry)),
    );
  }

  close(): Promise<void> {
    return this.#database.close();
  }
}

/** The key includes the purpose. Otherwise a seller could repeat another's invoice and overwrite what it bought. */
function entitlementKey(purpose: string, hash: string): string {
  return `claim:${purpose}:${hash}`;
}
