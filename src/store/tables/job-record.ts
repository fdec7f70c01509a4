/** One process's right to one job. */
export interface Claim {
  token: string;
  /** The process. */
  worker: string;
  /** The key of the node that the process joined as. */
  node: string;
  runner: string;
  /** How long that runner may take. */
  timeout: number;
}

export type JobOutcome = "result" | "error" | "cancelled" | "expired";

/** Where a job stands. At `until` the pool looks at it again. */
export type JobState =
  | { name: "awaiting-input"; until: number }
  | { name: "queued" }
  | { name: "awaiting-payment" }
  | { name: "offered"; until: number; hold: Claim }
  | { name: "claimed"; until: number; hold: Claim }
  | { name: "delayed"; until: number }
  | { name: "finished"; outcome: JobOutcome };

/** On whose account the pool sent a request of its own. */
export interface JobOrigin {
  /** The first customer, or else the node that asked. */
  account: string;
  /** The jobs that led to it, the first one first. */
  ancestors: string[];
}

/** What a job's customer has been asked for and has paid, in millisats. Only its seller may run the job. */
export interface JobAccount {
  /** The seller: the runners of this name on the nodes with this wallet. */
  wallet: string;
  runner: string;
  /** What was asked before the run. The rest of `billed` was asked during it or after. */
  price: number;
  billed: number;
  paid: number;
  /** Whether the customer's free allowance covers the job, once the seller has asked. */
  free?: boolean;
}

/** An open job's state, or a finished one's outcome. */
export type JobStatus = Exclude<JobState["name"], "finished"> | JobOutcome;

/** A step in a job's timeline, as short as it can be: every job has some. `after` counts from the job's receipt. */
export type TimelineEntry = [after: number, step: string, status: JobStatus, runner?: string, node?: string];

/** All that changes about a job. It holds no text of the request or of its answer, so it is never a secret. */
export interface JobRecord {
  state: JobState;
  receivedAt: number;
  expiresAt: number;
  /** The node that last took it. Until one has, the job may be another provider's, and ends in silence. */
  takenBy?: string;
  /** The name of the runner that took it there. */
  runner?: string;
  declinedBy: string[];
  /** How many nodes were lost while they had it. */
  deaths: number;
  retries: number;
  feedback: number;
  /** How many jobs lead up to it through `job` inputs. */
  depth: number;
  /** The service whose key the request names, and which alone may take it. Without one, the pool's key answers. */
  service?: string;
  origin?: JobOrigin;
  account?: JobAccount;
  marks: TimelineEntry[];
  /** How many marks have been dropped. */
  omitted?: number;
}

export function statusOf({ state }: JobRecord): JobStatus {
  return state.name === "finished" ? state.outcome : state.name;
}

/** A runner's name as a column holds it: safe for both databases, and short enough for an index. */
export function runnerKey(name: string): string {
  return JSON.stringify(name.slice(0, 200));
}

export function currentClaim({ state }: JobRecord): Claim | undefined {
  return "hold" in state ? state.hold : undefined;
}

export function dueAt({ state, expiresAt }: JobRecord): number {
  return "until" in state ? Math.min(state.until, expiresAt) : expiresAt;
}
