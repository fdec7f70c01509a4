import { hash } from "node:crypto";
import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import { type JobFilter, JobMatcher, PATTERN_FIELDS } from "../../nip90/filter.js";
import type { Job } from "../../nip90/job.js";
import type { Store } from "../../store/store.js";
import type { JobAccount, JobRecord } from "../../store/tables/job-record.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";
import type { Keyring } from "./keyring.js";

/** The runners that have the same filter, and therefore share a queue. */
interface Group {
  queue: string;
  matcher: JobMatcher;
  kinds: number[];
  /** The public key of their service, if they are one. */
  key?: string;
  runners: RunnerRecord[];
}

/**
 * Builds a runner's record, with the hashes that name its own queue and its shared one. Throws a SetupError if the
 * filter is invalid.
 */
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

/** Adds the names of the runners that share this one's queue, among all those of its node process. */
export function withSiblings(runner: RunnerRecord, all: RunnerRecord[]): RunnerRecord {
  const siblings = all.filter((other) => other !== runner && other.queue === runner.queue).map(({ name }) => name);
  return siblings.length > 0 ? { ...runner, id: digest([runner.id, siblings.sort()]), siblings } : runner;
}

/**
 * Returns the runners that may run a job that has an account. They have the seller's wallet, and either its name or
 * its place: the same node and filter, in a process that has no runner of the old name. Once the old name's
 * registration has lapsed, the wallet is enough.
 */
function sellersOf({ wallet, runner: name }: JobAccount, runners: RunnerRecord[]): RunnerRecord[] {
  const candidates = runners.filter((runner) => runner.wallet === wallet);
  const named = candidates.filter((runner) => runner.name === name);
  const isRenamed = ({ node, queue, siblings }: RunnerRecord): boolean =>
    !siblings?.includes(name) && named.some((old) => old.node === node && old.queue === queue);
  return named.length > 0 ? candidates.filter((runner) => runner.name === name || isRenamed(runner)) : candidates;
}

function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 24);
}

/**
 * An in-memory copy of the registered runners. It decides which requests are wanted, and in which queues a job waits.
 */
export class RunnerRegistry extends EventEmitter<{
  /** Runners were added or removed. `runners` is whether any was added, and `filters` whether one has a new filter. */
  changed: [added: { runners: boolean; filters: boolean }];
}> {
  readonly #store: Store;
  readonly #keyring: Keyring;
  #groups = new Map<string, Group>();
  #ids = new Set<string>();
  /** The queues from which a runner that has a wallet takes jobs. */
  #sellerQueues = new Set<string>();
  #services = new Map<string, string>();
  /** A cache of the groups that match a provider, kind and `run-on` value. */
  readonly #routes = new LRUCache<string, Group[]>({
    maxSize: 1_000_000,
    sizeCalculation: (_, key) => key.length + 100,
  });
  #loadsStarted = 0;
  #latestLoad = 0;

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
   * Returns the queues in which a job must wait. Runners with the same filter share a queue, so a job costs the same
   * however many there are. A job that only some of them may take, because it was declined or priced, waits in the
   * individual queue of each of those.
   */
  queuesFor(job: Job, { declinedBy = [], account }: Partial<JobRecord> = {}): string[] {
    const groups = this.#groupsFor(job);
    const queuesOf = (runners: RunnerRecord[]): string[] =>
      runners.map(({ id }) => id).filter((id) => !declinedBy.includes(id));
    // A priced job never uses the shared queue: a runner that joins it later may have another wallet.
    if (account)
      return queuesOf(
        sellersOf(
          account,
          groups.flatMap(({ runners }) => runners),
        ),
      );
    return groups.flatMap(({ queue, runners }) =>
      declinedBy.length > 0 && runners.some(({ id }) => declinedBy.includes(id)) ? queuesOf(runners) : [queue],
    );
  }

  /** Whether a runner that has a wallet takes jobs from this queue. */
  hasSeller(queue: string): boolean {
    return this.#sellerQueues.has(queue);
  }

  /** The ids of a node's runners. */
  runnersOf(node: string): string[] {
    return [...this.#groups.values()].flatMap(({ runners }) =>
      runners.filter((one) => one.node === node).map(({ id }) => id),
    );
  }

  /** Whether the job matches one of the node's filters. Only then may the node read the job. */
  serves(node: string, job: Job): boolean {
    return this.#groupsFor(job).some(({ runners }) => runners.some((runner) => runner.node === node));
  }

  /** Stores new runners, and renews the registration of known ones. */
  async register(runners: RunnerRecord[]): Promise<void> {
    const unknown = runners.find(({ id }) => !this.#ids.has(id));
    await this.#store.write(async (tx) => {
      await tx.runners.markSeen(runners, tx.now);
      if (unknown) tx.notify("registered", { runner: unknown.id });
    });
    if (unknown) await this.load();
  }

  /** Reloads the runners from the store. */
  async load(): Promise<void> {
    const load = ++this.#loadsStarted;
    const runners = await this.#store.read((tables) => tables.runners.all());
    // Ignore this result if a later load has already finished, since that one is more recent.
    if (load < this.#latestLoad) return;
    this.#latestLoad = load;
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
    this.#sellerQueues = new Set(runners.flatMap(({ id, queue, wallet }) => (wallet ? [id, queue] : [])));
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
