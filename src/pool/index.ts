export type { Dashboard, DashboardDeps, OpenDashboard } from "./admin/dashboard-hook.js";
export { type RunningPool, type StartPoolOptions, startPool } from "./start.js";
