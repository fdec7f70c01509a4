import { type Clock, DAY, MINUTE, minuteOf, repeat, SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Outbox } from "../../outbox/outbox.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";
import type { ServiceListings } from "../nodes/service-listings.js";
import { settleAccount } from "../payments/payment-ledger.js";
import type { PoolRelays } from "../routing/pool-relays.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { Admission } from "./admission.js";
import type { Dispatcher } from "./dispatcher.js";
import type { JobCodec } from "./job-codec.js";
import type { JobWriter } from "./job-writer.js";

const PAGE = 1000;
/** A longer gap between two sweeps means that the pool or its database was away, and nodes could not be heard. */
const GAP = 5 * SECOND;
/** The time that nodes then get to come back, before their jobs or their filters are given up. */
const HOLD_GRACE = 13 * SECOND;
const FILTER_GRACE = 5 * MINUTE;

export interface JobSweeperDeps {
  store: Store;
  writer: JobWriter;
  dispatcher: Dispatcher;
  admission: Admission;
  registry: RunnerRegistry;
  outbox: Outbox;
  listings: ServiceListings;
  relays: PoolRelays;
  codec: JobCodec;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** All that time does to a pool, and the safety net under its wake-ups. No job's usual path waits for it. */
export class JobSweeper {
  readonly #deps: JobSweeperDeps;
  #sweptAt = Number.NEGATIVE_INFINITY;
  #steadySince = 0;

  constructor(deps: JobSweeperDeps) {
    this.#deps = deps;
  }

  start(): void {
    const { clock, log, signal } = this.#deps;
    const every = (pause: number, task: () => Promise<void>): void =>
      void repeat(clock, pause, signal, () => inBackground(task(), log));
    every(SECOND, () => this.#sweepJobs());
    every(5 * SECOND, () => this.#catchUp());
    every(MINUTE, () => this.#prune());
  }

  async #sweepJobs(): Promise<void> {
    const { store, writer, dispatcher } = this.#deps;
    for (let more = true; more; ) {
      const { due, orphans, occupied, spareHolds } = await store.write(async (tx) => {
        const spareHolds = this.#steadyFor(tx) < HOLD_GRACE;
        await this.#replaceUndeliverable(tx);
        return {
          spareHolds,
          due: await tx.jobs.due(tx.now, PAGE),
          orphans: spareHolds ? [] : await tx.workers.orphans(tx.now),
          occupied: await tx.queues.nonEmpty(dispatcher.queuesWithFreeSlots),
        };
      });
      for (const queue of occupied) dispatcher.markNonEmpty(queue);
      writer.wake();
      const changed = await Promise.all([
        ...due.map((id) => writer.apply(id, { type: "tick", spareHolds })),
        ...orphans.map(({ id, token }) => writer.apply(id, { type: "lapse", token })),
      ]);
      more = due.length === PAGE && changed.some(Boolean);
    }
  }

  /** How long the pool has been sweeping without a gap. */
  #steadyFor(tx: Transaction): number {
    const now = this.#deps.clock.now();
    if (now - this.#sweptAt > GAP) this.#steadySince = now;
    // An attempt that fails does not count, since the nodes' heartbeats wait behind it.
    tx.afterCommit(() => {
      this.#sweptAt = now;
    });
    return now - this.#steadySince;
  }

  async #replaceUndeliverable(tx: Transaction): Promise<void> {
    const { codec, outbox } = this.#deps;
    for (const [id, reason] of await tx.outbox.takeUndeliverable()) {
      const job = await tx.jobs.find(id);
      if (!job) continue;
      const text = `The job is done, but every relay refused its result. One said: ${reason}`;
      const reply = { feedback: { status: "error", text } as const, node: job.record.takenBy, now: tx.now };
      if (job.record.account) await settleAccount(tx, id, "refused");
      await outbox.enqueue(tx, [codec.encodeReply(codec.decodeRequest(job), reply)]);
    }
  }

  async #catchUp(): Promise<void> {
    const { store, admission, registry, outbox, relays } = this.#deps;
    admission.openJobs = await store.read((tables) => tables.jobs.countOpen());
    await registry.load();
    await outbox.sweep();
    relays.closeIdle();
  }

  async #prune(): Promise<void> {
    const { store, outbox, listings, clock, log } = this.#deps;
    const unsent = await store.write(async (tx) => {
      const absent = tx.now - TIMING.absence;
      const stale = tx.now - 2 * TIMING.requestTtl;
      if (clock.now() - this.#steadySince > FILTER_GRACE) {
        await tx.runners.prune(absent);
        await listings.withdrawSilent(tx);
      }
      await tx.nodes.prune(absent);
      await tx.outgoingRequests.prune(tx.now - TIMING.retention);
      await tx.payments.prune(tx.now - TIMING.retention);
      await tx.allowances.prune(Math.floor(tx.now / DAY) - 1);
      await tx.jobCounters.prune(tx.now - DAY);
      await tx.workers.prune(absent);
      await tx.customers.prune(minuteOf(stale), stale);
      for (const job of await tx.outbox.expiringUndelivered(tx.now)) await settleAccount(tx, job, "undelivered");
      return tx.outbox.prune(tx.now);
    });
    for (const { destination, count } of unsent.filter(({ destination }) => outbox.isOwn(destination))) {
      log.error({ to: destination, count }, "Events were given up, since the relay never took them.");
    }
    while ((await store.write((tx) => tx.jobs.prune(tx.now - TIMING.retention, PAGE))) > 0);
  }
}
