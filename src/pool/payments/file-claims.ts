import { LRUCache } from "lru-cache";
import { type Clock, HOUR, toSeconds } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { fileOfResult } from "../../nip90/files.js";
import { parseRefundClaim, REFUND_CLAIMS } from "../../nip90/refund.js";
import { isHex32, type NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import { statusOf } from "../../store/tables/job-record.js";
import { DEBT_REASONS } from "../../store/tables/payment-table.js";
import type { PoolFiles } from "../files/pool-files.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { settleAccount } from "./payment-ledger.js";

export interface FileClaimsDeps {
  store: Store;
  writer: JobWriter;
  codec: JobCodec;
  files: PoolFiles;
  relays: RelaySet;
  verify(event: NostrEvent): boolean;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/**
 * An outside server may lose or change a result after we have read it back. So when a customer claims the refund for a
 * file that it was billed for, this reads the file again, and books the payment as owed if that fails.
 */
export class FileClaims {
  readonly #deps: FileClaimsDeps;
  /** When each job's file was last read. Claims are free, so a file is read once an hour at most, and one at a time. */
  readonly #readAt = new LRUCache<string, number>({ max: 10_000 });
  readonly #reading = new Mutex();

  constructor(deps: FileClaimsDeps) {
    this.#deps = deps;
  }

  start(): void {
    const { relays, clock, log } = this.#deps;
    relays.follow(REFUND_CLAIMS, {
      since: () => toSeconds(clock.now() - HOUR),
      event: (event) => void inBackground(this.#onClaim(event), log),
    });
  }

  async #onClaim(event: NostrEvent): Promise<void> {
    const { store, codec, files, verify, clock, signal } = this.#deps;
    const id = parseRefundClaim(event)?.job;
    const job = isHex32(id) ? await store.read((tables) => tables.jobs.find(id)) : undefined;
    if (!id || job?.event.pubkey !== event.pubkey || statusOf(job.record) !== "result") return;
    if (!job.record.account?.billed || !job.answer?.tags || !verify(event)) return;
    const link = fileOfResult(job.answer.tags, codec.decrypt(codec.decodeRequest(job), job.answer.content));
    if (!link || clock.monotonic() < (this.#readAt.get(id) ?? Number.NEGATIVE_INFINITY) + HOUR) return;
    this.#readAt.set(id, clock.monotonic());
    const failure = await this.#reading.run(() => files.checkResult(link, signal));
    if (failure && !signal.aborted) await this.#bookAsOwed(id, failure);
  }

  async #bookAsOwed(id: string, failure: string): Promise<void> {
    const { writer, log } = this.#deps;
    await writer.inBatch(async (batch) => {
      const job = await batch.tx.jobs.find(id);
      const msats = await settleAccount(batch.tx, id, "file-lost", false);
      if (job && msats > 0) batch.tellOfDebt(job, DEBT_REASONS["file-lost"], { msats, automatic: false });
    });
    log.warn({ job: id }, `A customer cannot fetch its result, and is owed what it has paid. ${failure}`);
  }
}
