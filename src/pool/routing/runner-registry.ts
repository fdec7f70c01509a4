import { hash } from "node:crypto";
import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import { type JobFilter, JobMatcher, PATTERN_FIELDS } from "../../nip90/filter.js";
import type { Job } from "../../nip90/job.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";
import type { Keyring } from "./keyring.js";

/** The runners that have the same filter. */
interface Group {
  queue: string;
  matcher: JobMatcher;
  kinds: number[];
  /** The key of their service. */
  key?: string;
  runners: RunnerRecord[];
}

/** Throws a SetupError if the filter is unusable. */
export function describeRunner(
  node: string,
  name: string,
  filter: JobFilter,
  { wallet, service }: Pick<RunnerRecord, "wallet" | "service"> = {},
): RunnerRecord {
  new JobMatcher(filter);
  const bids = (filter.filterByBids ?? []).map(({ amount, currency, protocol }) => ({ amount, currency, protocol }));
  const queue = digest([PATTERN_FIELDS.map((field) => filter[field] ?? ""), bids, service]);
  return {
    id: digest([node, name, queue, wallet]),
    node,
    name,
    wallet,
    service,
    filter: { ...filter, filterByBids: bids },
    queue,
  };
}

function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 24);
}

/** This process's copy of the stored runners, which says what requests are wanted and where each job waits. */
export class RunnerRegistry extends EventEmitter<{
  /** Runners have come or gone. `filters` says whether one has brought a filter that was not there before. */
  changed: [added: { runners: boolean; filters: boolean }];
}> {
  readonly #store: Store;
  readonly #keyring: Keyring;
  #groups = new Map<string, Group>();
  #ids = new Set<string>();
  #services = new Map<string, string>();
  readonly #routes = new LRUCache<string, Group[]>({
    maxSize: 1_000_000,
    sizeCalculation: (_, key) => key.length + 100,
  });
  #loads = 0;
  #loaded = 0;

  constructor(store: Store, keyring: Keyring) {
    super();
    this.#store = store;
    this.#keyring = keyring;
  }

  /** The ids of the services that have runners, by their public keys. */
  get services(): ReadonlyMap<string, string> {
    return this.#services;
  }

  /** The request kinds that some runner takes. */
  kinds(): number[] {
    return [...new Set([...this.#groups.values()].flatMap(({ kinds }) => kinds))].sort();
  }

  /**
   * The queues in which a job is to wait. Runners with one filter share a queue, so a job costs the same however
   * many there are. Once it is not for all of them, it waits in the own queue of each that may take it.
   */
  queuesFor(job: Job, { declinedBy = [], account }: Partial<JobRecord> = {}): string[] {
    const mayTake = ({ id, name, wallet }: RunnerRecord): boolean =>
      !declinedBy.includes(id) && (!account || (account.wallet === wallet && account.runner === name));
    return this.#groupsFor(job).flatMap(({ queue, runners }) => {
      const willing = account || declinedBy.length > 0 ? runners.filter(mayTake) : runners;
      // A runner that joins later shares the queue, and may have another wallet.
      return willing.length === runners.length && !account ? [queue] : willing.map(({ id }) => id);
    });
  }

  /** The ids of a node's runners. */
  runnersOf(node: string): string[] {
    return [...this.#groups.values()].flatMap(({ runners }) =>
      runners.filter((one) => one.node === node).map(({ id }) => id),
    );
  }

  /** Whether the node has a filter that the job passes, which is what entitles it to read the job. */
  serves(node: string, job: Job): boolean {
    return this.#groupsFor(job).some(({ runners }) => runners.some((runner) => runner.node === node));
  }

  /** Stores the runners, or notes that they are still there. */
  async register(runners: RunnerRecord[]): Promise<void> {
    const unknown = runners.find(({ id }) => !this.#ids.has(id));
    await this.#store.write(async (tx) => {
      await tx.runners.markSeen(runners, tx.now);
      if (unknown) tx.notify("registered", { runner: unknown.id });
    });
    if (unknown) await this.load();
  }

  async load(): Promise<void> {
    const load = ++this.#loads;
    const runners = await this.#store.read((tables) => tables.runners.all());
    // A read that began later may have ended sooner, and have runners that this one lacks.
    if (load < this.#loaded) return;
    this.#loaded = load;
    const added = runners.filter(({ id }) => !this.#ids.has(id));
    if (added.length === 0 && runners.length === this.#ids.size) return;
    const filters = added.some(({ queue }) => !this.#groups.has(queue));
    const groups = new Map<string, Group>();
    for (const runner of runners) {
      const group = groups.get(runner.queue) ?? {
        ...(this.#groups.get(runner.queue) ?? compile(runner, this.#keyring)),
        runners: [],
      };
      group.runners.push(runner);
      groups.set(runner.queue, group);
    }
    this.#groups = groups;
    this.#ids = new Set(runners.map(({ id }) => id));
    this.#services = new Map(
      runners.flatMap(({ service }) => (service ? [[this.#keyring.of(service).pubkey, service]] : [])),
    );
    this.#routes.clear();
    this.emit("changed", { runners: added.length > 0, filters });
  }

  #groupsFor(job: Job): Group[] {
    const route = `${job.provider} ${job.kind} ${job.runOn}`;
    const serves = ({ key, matcher }: Group): boolean =>
      (job.provider === this.#keyring.pool.pubkey || job.provider === key) && matcher.servesKind(job);
    const groups = this.#routes.get(route) ?? [...this.#groups.values()].filter(serves);
    this.#routes.set(route, groups);
    return groups.filter(({ matcher }) => matcher.servesDetails(job));
  }
}

function compile({ queue, filter, service }: RunnerRecord, keyring: Keyring): Omit<Group, "runners"> {
  const matcher = new JobMatcher(filter);
  return { queue, matcher, kinds: matcher.kinds(), key: service && keyring.of(service).pubkey };
}
