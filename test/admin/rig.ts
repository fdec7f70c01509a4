import { randomBytes } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { findPool } from "../../src/cli/find-pool.js";
import { defineRunner, JobError } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { openShop } from "../payments/shop.js";
import { recordingLog, scratchDir } from "../support/rig.js";

/** The pool that a command with these settings would find. */
export async function remoteOf(env: Record<string, string | undefined>) {
  const found = await findPool(env);
  if (!found) throw new Error("No pool was found.");
  onTestFinished(() => found.pool.close());
  return found.pool;
}

/**
 * Starts a pool with a paid node, and the operator's connections to it. On PostgreSQL, `other` connects to a second
 * pool process that has no node. The runners "free" and "paid" fail while `behaviour.failing` is set.
 */
export async function startAdminRig(DATABASE_URL?: string, wallet = {}) {
  const env = DATABASE_URL ? { DATABASE_URL, POOL_NOSTR_SECRET_KEY: randomBytes(32).toString("hex") } : {};
  const shop = await openShop({ env }, wallet);
  const { relay, customer, dataDir, pay } = shop;
  const otherDir = DATABASE_URL ? scratchDir() : dataDir;
  if (DATABASE_URL) {
    const own = { ...env, DATA_DIR: otherDir, NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
    onTestFinished((await startPool({ env: own, log: recordingLog().log })).close);
  }
  const [remote, other] = [await remoteOf({ DATA_DIR: dataDir }), await remoteOf({ DATA_DIR: otherDir })];
  const behaviour = { failing: true, runs: 0 };
  const run = () => {
    behaviour.runs++;
    if (behaviour.failing) throw new JobError("Not today.");
    return "done";
  };
  const NWC = shop.nwc();
  const runners = [defineRunner({ name: "free", run }), defineRunner({ name: "paid", price: 21_000, run })];
  const { node } = await shop.join(runners, NWC);

  /** Pays for a job, and waits for its outcome. */
  async function buy() {
    const request = await customer.publish(customer.request("paid"));
    pay(await customer.feedback(request, "payment-required"));
    await customer.outcome(request);
    return request;
  }
  const reaches = (id: string, state: string) =>
    expect.poll(async () => (await other.admin.job(id).catch(() => undefined))?.state).toBe(state);
  return { ...shop, remote, other, admin: other.admin, node, behaviour, NWC, buy, reaches };
}
