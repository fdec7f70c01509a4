import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { stream } from "hono/streaming";
import { timeout } from "hono/timeout";
import { z } from "zod";
import { SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { STATE_FILTERS } from "../pool/admin/admin.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import type { ActionTemplate } from "../template/template.js";
import { formId, formOf } from "./forms.js";
import { runTrial } from "./trials.js";

const REQUEST_TIMEOUT = 10 * SECOND;
const OUTAGE = "The pool's database does not answer. Jobs wait, and none is lost.";

const whole = z.coerce.number().int().nonnegative();
const text = z.string();
const JOB_QUERY = z.object({ state: z.enum(STATE_FILTERS), runner: text, customer: text, id: text, before: whole });
const SERIES_QUERY = z.object({ step: whole, points: whole });
const TRIAL = z.object({ values: z.array(z.tuple([text, text])), encrypt: z.boolean() });

/** The page's API: the pool's `Admin` as JSON over HTTP, and trials (test jobs) for its runners. */
export function apiRoutes(deps: DashboardDeps): Hono {
  const { admin, store, log } = deps;
  const outage = (): HTTPException => new HTTPException(503, { message: OUTAGE });
  const tooLarge = (): never => {
    throw new HTTPException(413, { message: `A request may have ${LIMITS.requestBytes} bytes.` });
  };

  async function actions(): Promise<Map<string, ActionTemplate>> {
    const runners = (await admin.nodes()).flatMap((node) => node.runners);
    return new Map(runners.flatMap(({ action }) => (action ? [[formId(action), action]] : [])));
  }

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
    .get("/relays", async (c) => c.json(await admin.relays()))
    .get("/earnings", async (c) => c.json(await admin.earnings()))
    .get("/series", async (c) => c.json(await admin.series(checked(SERIES_QUERY.partial(), c.req.query()))))
    .get("/forms", async (c) => {
      const forms = [...(await actions()).values()].map(formOf);
      return c.json(forms.sort((a, b) => a.name.localeCompare(b.name)));
    })
    .post("/forms/:id", bodyLimit({ maxSize: LIMITS.requestBytes, onError: tooLarge }), async (c) => {
      const trial = checked(TRIAL, await c.req.json().catch(() => "no JSON"));
      const action = (await actions()).get(c.req.param("id"));
      if (!action) throw new SetupError("No node offers this runner any more.");
      return stream(c, async (response) => {
        const disconnected = new AbortController();
        response.onAbort(() => disconnected.abort());
        for await (const event of runTrial(deps, action, trial, disconnected.signal))
          await response.writeln(JSON.stringify(event));
      });
    })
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
