import type { Clock } from "../base/clock.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Database } from "../store/drivers/database.js";
import { openSqliteFile } from "../store/migrations/sqlite-file.js";
import type { Mandate } from "./mandate.js";
import type { Entitlement, PayOrder } from "./order.js";
import type { VoteCount } from "./polls.js";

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

/** What the policy has seen of one poll. */
export interface StoredVote {
  mandate: Mandate;
  ballots: NostrEvent[];
  /** The earliest date that a ballot may have. It is stored so that keeping a ballot needs no relay. */
  opensAt?: number;
  /** Whether the poll's time is over, so that no ballot is added. */
  ended?: boolean;
  verdict?: VoteCount;
}

/** The policy's SQLite file: votes, what each payment bought, and an audit log of orders. One process can open it. */
export class PolicyStore {
  readonly #database: Database;

  static async open(path: string, clock: Clock): Promise<PolicyStore> {
    return new PolicyStore(await openSqliteFile(path, MIGRATIONS, clock));
  }

  private constructor(database: Database) {
    this.#database = database;
  }

  findEntitlement(purpose: string, hash: string): Promise<Entitlement | undefined> {
    return this.#get(entitlementKey(purpose, hash));
  }

  saveEntitlement(purpose: string, hash: string, entitlement: Entitlement): Promise<void> {
    return this.#set(entitlementKey(purpose, hash), entitlement);
  }

  findVote(proposal: string): Promise<StoredVote | undefined> {
    return this.#get(`vote:${proposal}`);
  }

  saveVote(vote: StoredVote): Promise<void> {
    return this.#set(`vote:${vote.mandate.id}`, vote);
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

  async #get<Value>(key: string): Promise<Value | undefined> {
    const text = "select json from agent_values where key = $1";
    const [row] = await this.#database.read((sql) => sql.all<{ json: string }>(text, key));
    return row && JSON.parse(row.json);
  }

  #set(key: string, value: unknown): Promise<void> {
    const text = "insert or replace into agent_values values ($1, $2, $3)";
    return this.#database.transaction((sql) => sql.run(text, key, JSON.stringify(value), NEVER));
  }
}

/** The key includes the purpose. Otherwise a seller could repeat another's invoice and overwrite what it bought. */
function entitlementKey(purpose: string, hash: string): string {
  return `claim:${purpose}:${hash}`;
}
