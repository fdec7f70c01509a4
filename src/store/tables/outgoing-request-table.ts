import type { NostrEvent } from "../../nostr/event.js";
import type { Sql, SqlParameter, SqlRows } from "../drivers/database.js";
import type { JobOrigin } from "./job-record.js";

/**
 * A request that the pool sent as a customer. Its text is only in the event, so an encrypted request stays encrypted
 * here.
 */
export interface OutgoingRequest {
  event: NostrEvent;
  /** The node that asked for it, or that has since taken over its parent job. */
  node: string;
  /** The provider that it names. If unset, any provider may answer. */
  provider?: string;
  origin: JobOrigin;
  expiresAt: number;
  /** How many times its parent job had been retried when it was sent. */
  retries: number;
  cancelled?: boolean;
}

/** A request, with the number and total size of its stored replies. */
export interface LockedRequest {
  request: OutgoingRequest;
  replies: number;
  bytes: number;
}

/** The requests that the pool sent, in the table `orders`, and the events that answer them, in `replies`. */
export class OutgoingRequestTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * `key` is an idempotency key, by which a re-run of the parent job finds this request. An earlier request with that
   * key loses it.
   */
  async add(request: OutgoingRequest, key?: string): Promise<void> {
    if (key) await this.#sql.run("update orders set key = null where key = $1", key);
    await this.#sql.run(
      "insert into orders (id, kind, expires_at, parent, key, record) values ($1, $2, $3, $4, $5, $6)",
      request.event.id,
      request.event.kind,
      request.expiresAt,
      request.origin.ancestors.at(-1) ?? null,
      key ?? null,
      JSON.stringify(request),
    );
  }

  async update(request: OutgoingRequest): Promise<void> {
    await this.#sql.run("update orders set record = $2 where id = $1", request.event.id, JSON.stringify(request));
  }

  find(ids: string[]): Promise<OutgoingRequest[]> {
    return this.#where("id = any(array(select id from json_to_recordset($1) as r (id text)))", rowsOf(ids));
  }

  childrenOf(parents: string[]): Promise<OutgoingRequest[]> {
    return this.#where("parent = any(array(select id from json_to_recordset($1) as r (id text)))", rowsOf(parents));
  }

  async withKey(key: string): Promise<OutgoingRequest | undefined> {
    return (await this.#where("key = $1", key))[0];
  }

  /** Returns the kinds of the requests that expire after the time. */
  async kindsAfter(time: number): Promise<number[]> {
    const rows = await this.#sql.all<{ kind: number }>("select distinct kind from orders where expires_at > $1", time);
    return rows.map(({ kind }) => kind);
  }

  async lock(id: string): Promise<LockedRequest | undefined> {
    const [row] = await this.#sql.all<{ record: string; replies: number; bytes: number }>(
      "select record, replies, bytes from orders where id = $1 for update",
      id,
    );
    return row && { request: JSON.parse(row.record), replies: row.replies, bytes: row.bytes };
  }

  /** Stores a reply. Returns false if it was already stored. */
  async addReply({ request, replies }: LockedRequest, reply: NostrEvent): Promise<boolean> {
    const event = JSON.stringify(reply);
    const { id } = request.event;
    const added = await this.#sql.all(
      "insert into replies (job, id, place, event) values ($1, $2, $3, $4) on conflict do nothing returning id",
      id,
      reply.id,
      replies,
      event,
    );
    if (added.length === 0) return false;
    const bytes = Buffer.byteLength(event);
    await this.#sql.run("update orders set replies = replies + 1, bytes = bytes + $2 where id = $1", id, bytes);
    return true;
  }

  /** Returns a request's replies in the order of their arrival. */
  async repliesTo(id: string): Promise<NostrEvent[]> {
    const rows = await this.#sql.all<{ event: string }>("select event from replies where job = $1 order by place", id);
    return rows.map(({ event }) => JSON.parse(event));
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from replies where job in (select id from orders where expires_at < $1)", before);
    await this.#sql.run("delete from orders where expires_at < $1", before);
  }

  async #where(condition: string, parameter: SqlParameter): Promise<OutgoingRequest[]> {
    const rows = await this.#sql.all<{ record: string }>(`select record from orders where ${condition}`, parameter);
    return rows.map(({ record }) => JSON.parse(record));
  }
}

function rowsOf(ids: string[]): SqlRows {
  return ids.map((id) => ({ id }));
}
