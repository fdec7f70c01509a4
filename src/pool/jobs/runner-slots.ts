import type { Job } from "../../nip90/job.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { RunnerRecord } from "../../store/tables/runner-table.js";

export interface JobOffer {
  token: string;
  job: Job;
  record: JobRecord;
}

/** A connected node process, as far as handing out jobs goes. */
export interface NodeProcess {
  readonly id: string;
  /** How many jobs it holds. */
  readonly load: number;
  /** It has been heard from lately, and holds no job that must run alone. */
  readonly available: boolean;
  /** Whether that runner's last few jobs have all ended at once. */
  isQuick(runner: RunnerRecord): boolean;
  /** Called once the offer is committed. */
  offer(slots: RunnerSlots, offer: JobOffer): void;
}

/** A runner on a worker. */
export interface RunnerSlots {
  readonly worker: NodeProcess;
  readonly runner: RunnerRecord;
  readonly timeout: number;
  /** The job whose slot this is. Only its descendants may sit here. */
  readonly lender?: string;
  /** How many more offers the worker has asked for. */
  free: number;
  /** When it was last offered a job. */
  offeredAt: number;
}

/** The part of a queue that descends from one job. */
export function descendantQueue(queue: string, ancestor: string): string {
  return `${queue}/${ancestor}`;
}
