import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { stream } from "hono/streaming";
import { timeout } from "hono/timeout";
import { z } from "zod";
import { SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { MIB } from "../base/limits.js";
import { STATE_FILTERS } from "../pool/admin/admin.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import { relayLabel } from "../relay-client/url.js";
import { runnerForms } from "./forms.js";
import { playRoutes, type SandboxAccount } from "./play-routes.js";
import { MAX_TRIAL_BYTES, runTrial } from "./trials.js";
import type { TrialEvent } from "./views.js";

const REQUEST_TIMEOUT = 10 * SECOND;
const OUTAGE = "The pool's database does not answer. Jobs wait, and none is lost.";

const whole = z.coerce.number().int().nonnegative();
const text = z.string();
const JOB_QUERY = z.object({ state: z.enum(STATE_FILTERS), runner: text, customer: text, id: text, before: whole });
const SERIES_QUERY = z.object({ step: whole, points: whole });
const DEBT_QUERY = z.object({ state: z.enum(["owed", "refunded"]), time: whole.optional(), hash: text.optional() });

/** The page's API: the pool's `Admin` as JSON over HTTP, and trials (test jobs) for its runners. */
export function apiRoutes(deps: DashboardDeps, play?: SandboxAccount): Hono {
  const { admin, store, log } = deps;
  const outage = (): HTTPException => new HTTPException(503, { message: OUTAGE });
  const tooLarge = (): never => {
    throw new HTTPException(413, {
      message: `Try takes up to ${MAX_TRIAL_BYTES / MIB} MiB. For more, use openagents ask.`,
    });
  };

  return new Hono()
    .use(timeout(REQUEST_TIMEOUT, outage), (context, next) => {
      context.header("cache-control", "no-store");
      if (!store.available) throw outage();
      return next();
    })
    .get("/status", async (c) => c.json(await admin.status()))
    .get("/jobs", async (c) => c.json(await admin.jobs(checked(JOB_QUERY.partial(), c.req.query()))))
    .get("/jobs/:id", async (c) => c.json(await admin.job(c.req.param("id"))))
    .post("/jobs/:id/cancel", async (c) => c.json(await admin.cancel(c.req.param("id"))))
    .post("/jobs/:id/retry", async (c) => c.json(await admin.retry(c.req.param("id"))))
    .get("/nodes", async (c) => c.json(await admin.nodes()))
    .get("/relays", async (c) =>
      c.json((await admin.relays()).map((relay) => ({ ...relay, url: relayLabel(relay.url) }))),
    )
    .get("/payments", async (c) => {
      const { state, time = 0, hash } = checked(DEBT_QUERY, c.req.query());
      return c.json(await admin.payments({ state, after: hash ? { time, hash } : undefined, limit: 50 }));
    })
    .get("/earnings", async (c) => c.json(await admin.earnings()))
    .get("/series", async (c) => c.json(await admin.series(checked(SERIES_QUERY.partial(), c.req.query()))))
    .get("/forms", async (c) => {
      const forms = [...runnerForms(await admin.nodes()).values()].map(({ form }) => form);
      return c.json(forms.sort((a, b) => a.name.localeCompare(b.name)));
    })
    .post("/forms/:id", bodyLimit({ maxSize: MAX_TRIAL_BYTES, onError: tooLarge }), async (c) => {
      const { action } = runnerForms(await admin.nodes()).get(c.req.param("id")) ?? {};
      if (!action) throw new SetupError("No node offers this runner any more.");
      const values = await c.req.formData().catch(() => {
        throw new SetupError("The request must be a form.");
      });
      return stream(c, async (response) => {
        const disconnected = new AbortController();
        response.onAbort(() => disconnected.abort());
        const report = (event: TrialEvent): Promise<unknown> => response.writeln(JSON.stringify(event));
        await runTrial(deps, { action, values, play: Boolean(play), signal: disconnected.signal, report });
      });
    })
    .route("/play", play ? playRoutes(play) : new Hono())
    .onError((error, c) => {
      if (error instanceof SetupError) return c.json({ error: error.message }, 400);
      if (error instanceof HTTPException) return c.json({ error: error.message }, error.status);
      log.error({ err: error, path: c.req.path }, "A request of the dashboard failed.");
      return c.json({ error: "The pool failed at this. Its log has the cause." }, 500);
    });
}

function checked<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const { data, error } = schema.safeParse(given);
  if (error) throw new SetupError(z.prettifyError(error));
  return data;
}
