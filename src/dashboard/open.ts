import type { OpenDashboard } from "../pool/start.js";
import { dashboardSettings } from "./settings.js";

/** For the `dashboard` option of `startPool`. Unless a port is set it loads no web server, and counts nothing. */
export const openDashboard: OpenDashboard = async (deps, env) => {
  const settings = dashboardSettings(env);
  if (!settings.page && !settings.probes) return undefined;
  const { serveDashboard } = await import("./server.js");
  return serveDashboard(deps, settings);
};
