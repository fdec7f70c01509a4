import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { SECOND } from "../base/clock.js";
import { waitAtMost } from "../base/timeout.js";
import { OUTCOMES } from "../pool/admin/admin.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import type { JobBatch } from "../pool/jobs/job-batch.js";
import { relayLabel } from "../relay-client/url.js";

type MetricsDeps = Pick<DashboardDeps, "admin" | "store" | "relays" | "writer" | "clock">;

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600];
const DATABASE_TIMEOUT = 3 * SECOND;

/**
 * The pool's Prometheus metrics. Label values are fixed words or the operator's relays, so no customer or node can add
 * a series.
 */
export class Metrics {
  readonly contentType = Registry.PROMETHEUS_CONTENT_TYPE;
  readonly #deps: MetricsDeps;
  readonly #counters = new Registry();
  readonly #received = new Counter({
    name: "openagents_jobs_received_total",
    help: "Requests that this process has stored.",
    registers: [this.#counters],
  });
  readonly #finished = new Counter({
    name: "openagents_jobs_finished_total",
    help: "Jobs that this process has finished.",
    labelNames: ["outcome"],
    registers: [this.#counters],
  });
  readonly #duration = new Histogram({
    name: "openagents_job_duration_seconds",
    help: "The time from a request's receipt to its result.",
    buckets: BUCKETS,
    registers: [this.#counters],
  });

  constructor(deps: MetricsDeps) {
    this.#deps = deps;
    collectDefaultMetrics({ register: this.#counters });
    // The library's gauges of these names break Prometheus's rule that only a counter ends in _total.
    for (const what of ["handles", "requests", "resources"]) {
      this.#counters.removeSingleMetric(`nodejs_active_${what}_total`);
    }
    for (const outcome of OUTCOMES) this.#finished.inc({ outcome }, 0);
    deps.writer.on("committed", (batch) => this.#count(batch));
    deps.writer.on("delivered", (_, latency) => {
      this.#finished.inc({ outcome: "result" });
      this.#duration.observe(Math.max(0, latency) / SECOND);
    });
  }

  async text(): Promise<string> {
    const { admin, store, relays, clock } = this.#deps;
    const current = new Registry();
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name: `openagents_${name}`, help, labelNames, registers: [current] });
    // A scrape matters most during an outage, so do not wait long for the database.
    const stored =
      store.available &&
      (await waitAtMost(clock, DATABASE_TIMEOUT, Promise.all([admin.status(), admin.nodes(), admin.relays()])));

    gauge("database_up", "Whether the database takes reads and writes.").set(stored ? 1 : 0);
    const up = gauge("relay_up", "Whether this process is connected to the relay.", "relay");
    for (const { url, connected } of relays.links) up.inc({ relay: relayLabel(url) }, Number(connected));
    if (stored) {
      const [status, nodes, relayViews] = stored;
      gauge("jobs_open", "The pool's jobs that have no outcome yet.").set(status.openJobs);
      gauge("nodes_connected", "The pool's connected nodes.").set(nodes.filter(({ connected }) => connected).length);
      const depth = gauge("outbox_depth", "Messages that the relay has yet to acknowledge.", "relay");
      for (const { url, outbox } of relayViews) depth.inc({ relay: relayLabel(url) }, outbox);
    }
    return Registry.merge([this.#counters, current]).metrics();
  }

  #count({ touched }: JobBatch): void {
    for (const { before, record } of touched) {
      if (!before) this.#received.inc();
      const { state } = record;
      // A result is counted when it is delivered.
      if (state.name === "finished" && state.outcome !== "result") this.#finished.inc({ outcome: state.outcome });
    }
  }
}
