import type { Clock } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Environment } from "../../base/settings/environment.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { Admin } from "./admin.js";

/**
 * The type of `openDashboard`, which `startPool` calls once the pool is running. It is passed in as an option so that a
 * pool without a dashboard loads none of its code.
 */
export type OpenDashboard = (deps: DashboardDeps, env: Environment) => Promise<Dashboard | undefined>;

/** What `startPool` passes to `openDashboard`. Only `startPool` can create one. */
export interface DashboardDeps {
  /** The pool's public key, in hex. */
  pubkey: string;
  /** @internal */
  secretKey: Uint8Array;
  /** @internal */
  admin: Admin;
  /** @internal */
  store: Pick<Store, "available">;
  /** @internal */
  relays: RelaySet;
  /** @internal */
  writer: JobWriter;
  /** @internal */
  clock: Clock;
  /** @internal */
  log: Logger;
}

/** A running dashboard. */
export interface Dashboard {
  /** The page's URL, with its token. Absent if only the probes are served. */
  link?: string;
  /** Stops listening, and closes all connections. */
  close(): void;
}
