import { type Cancel, type Clock, HOUR, MINUTE, sleep, toSeconds } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { RecentSet } from "../../base/recent-set.js";
import { retry } from "../../base/retry.js";
import { DOWNLOAD_ATTEMPTS } from "../../files/blossom.js";
import type { FileLink } from "../../files/link.js";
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

/** Claims are free, so a job's file is read no more often than this, and only one file at a time. */
const CHECK_INTERVAL = 10 * MINUTE;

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
  readonly #seen = new RecentSet(10_000);
  /** For each job whose file is being checked or has just been, whether another claim has come meanwhile. */
  readonly #claimedAgain = new Map<string, boolean>();
  readonly #reading = new Mutex();
  #unfollow?: Cancel;

  constructor(deps: FileClaimsDeps) {
    this.#deps = deps;
  }

  /** Follows the claims from this time on, in place of any earlier subscription. A pool that keeps no files has none. */
  follow(from: number): void {
    const { relays, files, log, signal } = this.#deps;
    if (files.servers.length === 0 || signal.aborted) return;
    this.#unfollow?.();
    this.#unfollow = relays.follow(REFUND_CLAIMS, () => {
      let readUpTo = from;
      return {
        since: () => toSeconds(readUpTo - HOUR),
        caughtUp: (time) => (readUpTo = time),
        event: (event) => void inBackground(this.#onClaim(event), log),
      };
    });
  }

  async #onClaim(event: NostrEvent): Promise<void> {
    const { store, codec, verify, clock, signal } = this.#deps;
    const id = parseRefundClaim(event)?.job;
    if (!isHex32(id) || this.#seen.has(event.id)) return;
    const job = await store.read((tables) => tables.jobs.find(id));
    if (job?.event.pubkey !== event.pubkey || statusOf(job.record) !== "result") return;
    if (!job.record.account?.billed || !job.answer?.tags || this.#seen.has(event.id) || !verify(event)) return;
    this.#seen.add(event.id);
    const link = fileOfResult(job.answer.tags, codec.decrypt(codec.decodeRequest(job), job.answer.content));
    if (!link) return;
    if (this.#claimedAgain.has(id)) return void this.#claimedAgain.set(id, true);
    do {
      this.#claimedAgain.set(id, false);
      await this.#check(id, link);
      await sleep(clock, CHECK_INTERVAL, signal);
    } while (this.#claimedAgain.get(id) && !signal.aborted);
    this.#claimedAgain.delete(id);
  }

  async #check(id: string, link: FileLink): Promise<void> {
    const { writer, files, clock, log, signal } = this.#deps;
    const read = (): Promise<boolean> => this.#reading.run(() => files.isIntact(link, signal));
    const when = (_: unknown, failures: number): boolean => failures < DOWNLOAD_ATTEMPTS;
    const failure = await retry(clock, read, { when, signal }).then(
      (intact) => (intact ? undefined : "Its server gives other bytes than it was sent."),
      messageOf,
    );
    if (!failure || signal.aborted) return;
    await writer.inBatch(async (batch) => {
      const job = await batch.tx.jobs.find(id);
      const msats = await settleAccount(batch.tx, id, "file-lost", false);
      if (job && msats > 0) batch.tellOfDebt(job, DEBT_REASONS["file-lost"], { msats, automatic: false });
    });
    log.warn({ job: id }, `A customer cannot fetch its result, and is owed what it has paid. ${failure}`);
  }
}
