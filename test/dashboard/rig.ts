import { vi } from "vitest";
import { openDashboard } from "../../src/dashboard/open.js";
import { defineRunner, JobError } from "../../src/index.js";
import type { StartPoolOptions } from "../../src/pool/index.js";
import { makeClient } from "../client/rig.js";
import { openShop } from "../payments/shop.js";

/** Starts the test rig with a play bank and the dashboard. */
export async function startWithDashboard(options: StartPoolOptions = {}) {
  const rig = await openShop({ ...options, dashboard: openDashboard, env: { POOL_HTTP_PORT: "0", ...options.env } });
  const link = rig.pool.dashboard as string;
  const { origin, hash } = new URL(link);
  const headers = { authorization: `Bearer ${hash.replace("#token=", "")}` };
  const api = (path: string, init: RequestInit = {}) => fetch(`${origin}/api/${path}`, { ...init, headers });
  const read = async (path: string) => JSON.parse(await (await api(path)).text());
  const client = makeClient({ relays: [rig.relay.url], wallet: rig.nwc("customer").NWC, budget: 100_000 });

  async function call(name: string, input: Record<string, string>, callOptions = {}) {
    const action = await vi.waitFor(() => client.find(name), { timeout: 30_000 });
    return client.call(action, input, callOptions);
  }

  return { ...rig, link, origin, headers, api, read, call };
}

/** Fails until `behaviour.fails` is false, and holds a job whose text is "wait" until it is aborted. */
export function flaky(name = "Flaky", behaviour = { fails: true }) {
  return defineRunner({
    name,
    sockets: { in: { text: { type: "string", required: true } } },
    concurrency: 8,
    async run({ input, signal }) {
      if (input.text === "wait") await new Promise((resolve) => signal.addEventListener("abort", resolve));
      if (behaviour.fails) throw new JobError(`Cannot do ${input.text}`);
      return "At last";
    },
  });
}
