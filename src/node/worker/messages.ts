import { anchor } from "../../nip90/filter.js";
import type { Job } from "../../nip90/job.js";
import type { OfferMessage, RunnerDescription } from "../../rpc/stream.js";
import type { JobRunner } from "../runner/job-runner.js";
import { computesPrice, listPrice } from "../runner/price.js";

/** Describes a runner for the stream's hello message: which jobs it takes, and what the pool should announce. */
export function toRunnerDescription(runner: JobRunner, defaultPrice: number): RunnerDescription {
  const { config, filter, template } = runner.getResolvedConfig();
  const { meta, sockets, timeout } = config;
  const amount = listPrice(runner, defaultPrice);
  const prices = amount > 0 ? [{ amount, currency: "bitcoin", protocol: "lightning" }] : undefined;
  return {
    name: meta.name,
    filter: anchor(filter),
    timeout,
    template: template.announced,
    // Existing SDKs read the website from `web`.
    meta: JSON.stringify({ web: meta.website, ...meta, prices, flexiblePrice: computesPrice(runner) || undefined }),
    sockets: JSON.stringify(sockets),
  };
}

/** Converts the job in an offer from its wire form. */
export function toJob(
  { results: _results, nodeId: _nodeId, input, encrypted, bid, ...job }: NonNullable<OfferMessage["job"]>,
  addressed: boolean,
): Job {
  return {
    addressed,
    input: input.map((one) => ({ ...one, data: one.data ?? "" })),
    encrypted: encrypted ?? false,
    bid: bid ?? undefined,
    ...job,
  };
}
