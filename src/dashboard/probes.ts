import { Hono } from "hono";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import { Metrics } from "./metrics.js";
import { Readiness } from "./readiness.js";

/** The routes for monitoring. They need no token, and reveal nothing about any single job. */
export function probeRoutes(deps: DashboardDeps): Hono {
  const metrics = new Metrics(deps);
  const readiness = new Readiness(deps);
  return new Hono()
    .get("/healthz", (context) => context.json({ alive: true }))
    .get("/readyz", async (context) => {
      const checks = await readiness.check();
      const ready = checks.database && checks.relays;
      return context.json({ ready, ...checks }, ready ? 200 : 503);
    })
    .get("/metrics", async (context) =>
      context.body(await metrics.text(), 200, { "content-type": metrics.contentType }),
    );
}
