import type { Job } from "../../nip90/job.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";

/** A job that is reserved for a node. The node's reports about it must carry the token. */
export interface JobOffer {
  token: string;
  job: Job;
  record: JobRecord;
}

/** A connected node process, as the dispatcher sees it. The store and the claims call it a worker. */
export interface NodeProcess {
  readonly id: string;
  /** How many jobs it has been offered or has claimed. */
  readonly load: number;
  /** Whether it has sent a message recently, and has no job that must run alone. */
  readonly available: boolean;
  /** Whether that runner's last few jobs all finished almost immediately. */
  isQuick(runner: RunnerRecord): boolean;
  /** Called once the offer is committed. */
  offer(slots: RunnerSlots, offer: JobOffer): void;
}

/**
 * One runner's capacity on one node process. This is credit-based flow control: each offer uses one slot that the node
 * has declared free.
 */
export interface RunnerSlots {
  readonly worker: NodeProcess;
  readonly runner: RunnerRecord;
  readonly timeout: number;
  /** Set for a slot that a job lends while it waits for its sub-jobs. That job's descendants may use it. */
  readonly lender?: string;
  /** Set if any job's sub-job may use the lent slot. */
  readonly anySubJob?: boolean;
  /** Set for the slot in which a busy runner only prices jobs. */
  readonly quoting?: boolean;
  /** How many more offers the node has asked for. It is below 0 while the node has prefetched jobs. */
  free: number;
  /** How many offers the node takes beyond those, to wait there for a slot. */
  prefetch: number;
  /** When a job was last offered to these slots. */
  offeredAt: number;
}

/** How many offers these slots can still be sent. */
export function roomIn({ free, prefetch }: RunnerSlots): number {
  return free + prefetch;
}

/** A wildcard for the ancestor in `descendantQueue`. That queue then holds every sub-job. */
export const ANY_JOB = "*";

/** Names the queue that holds only those jobs of `queue` that descend from one job. Lent slots take jobs from it. */
export function descendantQueue(queue: string, ancestor: string): string {
  return `${queue}/${ancestor}`;
}
