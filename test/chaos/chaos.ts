import { setTimeout } from "node:timers/promises";
import { MINUTE, systemClock } from "../../src/base/clock.js";
import { waitAtMost } from "../../src/base/timeout.js";
import { fastestSchnorr } from "../../src/nostr/native-schnorr.js";
import type { WalletDialect } from "../../src/testing/play-wallet/index.js";
import { Random } from "../simulation/random.js";
import { startCluster } from "./cluster.js";
import { Customers } from "./customers.js";
import { faultsOf } from "./faults.js";
import type { History } from "./history.js";

/** The jobs that are still unanswered after this long without a new answer count as lost. */
const STALL_TIMEOUT = 2 * MINUTE;
/** So do those that are unanswered this long after the last fault, so that a trickle of answers cannot prolong the run. */
const ANSWER_TIMEOUT = 6 * MINUTE;
const PROGRESS_INTERVAL = 5000;
/** How long the last payments and refunds may go without their number falling. A wallet may allow only 60 requests a minute. */
const MONEY_STALL_TIMEOUT = 5 * MINUTE;
/** The requests that accompany one fault are spread over this many milliseconds, and the fault happens among them. */
const BURST = 600;

export interface ChaosOptions {
  jobs: number;
  faults: number;
  /** Determines the requests and the faults. The timing of real processes still differs from run to run. */
  seed: number;
  pools: number;
  postgres: boolean;
  wallet?: WalletDialect;
  signal?: AbortSignal;
  /** Called every few seconds. `unsettled` counts what the last audit of the money found, once there has been one. */
  progress?(state: { sent: number; answered: number; faults: number; unsettled?: number }): void;
}

/** How many cases of each kind of breach `explain` shows. */
const CASES_SHOWN = 3;

/** Returns the histories of the first few cases of each kind of breach. */
export function explain(breaches: Record<string, string[]>, history: History) {
  return Object.entries(breaches)
    .flatMap(([name, cases]) => cases.slice(0, CASES_SHOWN).map((one) => `${name}: ${one}\n${history.of(one)}\n\n`))
    .join("");
}

/** Sends jobs to a real cluster while injecting faults, then counts every breach of the job contract. */
export async function runChaos(options: ChaosOptions) {
  const { jobs, faults, signal, progress } = options;
  const random = new Random(options.seed);
  const schnorr = await fastestSchnorr();
  const cluster = await startCluster(options, schnorr);
  const services = [...cluster.pools, ...cluster.nodes];
  const customers = new Customers(cluster, schnorr);
  const struck: Record<string, number> = {};
  const strikes: Promise<unknown>[] = [];
  /** A restore loses the files since its backup, so those of the jobs up to `audited` have been checked before it. */
  const fileAudit = { audited: 0, files: 0, wrong: [] as string[] };
  async function auditFiles() {
    await until(() => cluster.pools.every(({ up }) => up), "the pools, to serve the files");
    const { files, wrong } = await customers.auditFiles(fileAudit.audited);
    fileAudit.files += files;
    fileAudit.wrong.push(...wrong);
    fileAudit.audited = customers.sent;
  }
  const crashes = () => services.flatMap((service) => service.crashes);
  const pause = (duration: number) => setTimeout(duration, undefined, { signal });
  let unsettled: number | undefined;
  const reporter = setInterval(
    () => progress?.({ sent: customers.sent, answered: customers.answered, faults: strikes.length, unsettled }),
    PROGRESS_INTERVAL,
  );

  async function until(condition: () => boolean, what: string) {
    for (const deadline = Date.now() + STALL_TIMEOUT; !condition(); await pause(20)) {
      if (crashes().length > 0) throw new Error(`A program ended by itself:\n${crashes()[0]}`);
      if (Date.now() < deadline) continue;
      const lastLines = services.map(({ logs }) => logs.at(-1)?.slice(-5).join("\n"));
      throw new Error(`Gave up waiting for ${what}. The programs last wrote:\n${lastLines.join("\n\n")}`);
    }
  }

  try {
    await until(() => services.every(({ up }) => up), "the start");
    await customers.files.upload();
    const allFaults = faultsOf(cluster, random, await cluster.backUp(), () => customers.noteRestore());
    for (const { name, alone, ready, strike } of allFaults) {
      if (strikes.length === faults) break;
      const share = Math.round((jobs * (strikes.length + 1)) / faults) - customers.sent;
      const before = random.between(0, share);
      const send = async (count: number) => {
        for (let n = 0; n < count; n++, await pause(BURST / share)) customers.ask(random);
      };
      if (alone) await Promise.all(strikes);
      await until(ready, `a target for ${name}`);
      await send(before);
      if (alone) await auditFiles();
      cluster.history.noteFault(`one of the ${name} begins`);
      strikes.push(Promise.resolve(strike()));
      struck[name] = (struck[name] ?? 0) + 1;
      await send(share - before);
      if (alone) await Promise.all(strikes);
    }
    await Promise.all(strikes);

    const giveUpAt = Date.now() + ANSWER_TIMEOUT;
    for (let answered = 0, since = Date.now(); answered < jobs; await pause(200)) {
      if (customers.answered !== answered) [answered, since] = [customers.answered, Date.now()];
      if (Date.now() >= Math.min(since + STALL_TIMEOUT, giveUpAt)) break;
    }
    await until(() => customers.openInvoices === 0, "the last payments");
    let money = await customers.audit(struck.restores);
    // The pool may still have to book the last payments and deliveries, and the nodes to refund. Then the operator acts.
    const nodesAreBusy = () =>
      (["payments misbooked", "debts wrong", "refunds misbooked", "not refunded by a node"] as const).some(
        (name) => money[name].length > 0,
      );
    const count = () => Object.values(money).flat().length;
    let fewest = count();
    let deadline = Date.now() + MONEY_STALL_TIMEOUT;
    while ((nodesAreBusy() || money["not refunded by the operator"].length > 0) && Date.now() < deadline) {
      unsettled = count();
      await (nodesAreBusy() ? pause(2000) : waitAtMost(systemClock, deadline - Date.now(), cluster.refund()));
      money = await customers.audit(struck.restores);
      if (count() < fewest) [fewest, deadline] = [count(), Date.now() + MONEY_STALL_TIMEOUT];
    }
    await auditFiles();
    const { files, wrong } = fileAudit;
    const { breaches, ...tally } = customers.tally();
    return {
      ...tally,
      files,
      /** The cases of each kind of breach. Most are the ids of jobs. */
      breaches: { ...breaches, "files wrong": wrong, ...money },
      struck,
      history: cluster.history,
      crashes: crashes(),
    };
  } finally {
    clearInterval(reporter);
    await Promise.allSettled(strikes);
    await cluster.close();
  }
}
