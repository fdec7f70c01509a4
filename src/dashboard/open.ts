import type { OpenDashboard } from "../pool/admin/dashboard-hook.js";
import { dashboardSettings } from "./settings.js";

/**
 * Pass this as the `dashboard` option of `startPool`. It serves the page on `POOL_HTTP_PORT`, and the metrics and
 * health probes there and on `POOL_PROBES_PORT`. If neither is set, it loads no web server and collects no metrics.
 *
 * @example
 * ```ts
 * import { openDashboard } from "openagents-node/dashboard";
 * import { startPool } from "openagents-node/pool";
 *
 * const pool = await startPool({ dashboard: openDashboard });
 * console.log(pool.dashboard);
 * ```
 */
export const openDashboard: OpenDashboard = async (deps, env) => {
  const settings = dashboardSettings(env);
  if (!settings.page && !settings.probes) return undefined;
  const { serveDashboard } = await import("./server.js");
  return serveDashboard(deps, settings);
};
