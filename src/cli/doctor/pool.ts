import { randomBytes } from "node:crypto";
import { status } from "@grpc/grpc-js";
import { systemClock } from "../../base/clock.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { text } from "../../base/settings/formats.js";
import { poolSetting } from "../../node/settings.js";
import type { Admin } from "../../pool/admin/admin.js";
import { PoolChannel, type PoolEndpoint } from "../../rpc/channel.js";
import { findPool } from "../find-pool.js";
import { CHECK_TIMEOUT, type CheckResult, type ClockOffsets, fail, ok, warn } from "./check-result.js";

/**
 * Checks the operator's own pool, and the one that a node with these settings would join. The default public pool is
 * never dialled, unless POOL_ADDRESS names it.
 */
export async function checkPool(env: Environment, offsets: ClockOffsets): Promise<CheckResult[]> {
  const named = setting(env, "POOL_ADDRESS", text) && poolSetting(env);
  const joined = typeof named === "object" ? named.addresses.map((address) => checkReachable(address, named.tls)) : [];
  const found = await findPool(env);
  const own = found ? await checkOwnPool(found.pool.admin, offsets).finally(() => found.pool.close()) : [];
  const results = [...own, ...(await Promise.all(joined))];
  if (results.length > 0) return results;
  if (named === "embedded") return [warn("The embedded pool is not running. Start the node.")];
  return [
    warn(
      "None is running here, and POOL_ADDRESS is not set, so a node would join the public pool, which was not " +
        "checked. Set POOL_ADDRESS, or run: openagents pool",
    ),
  ];
}

async function checkOwnPool(admin: Admin, offsets: ClockOffsets): Promise<CheckResult[]> {
  const { pubkey, now, openJobs } = await admin.status();
  offsets.set("the pool", now - systemClock.now());
  const nodes = (await admin.nodes()).filter(({ connected }) => connected).length;
  const cutOff = (await admin.relays()).filter(({ connected, outbox }) => !connected && nodes + outbox > 0);
  const { payments: debts } = await admin.payments({ state: "owed", limit: 1 });
  return [
    ok(`${pubkey} is running. Connected nodes: ${nodes}. Open jobs: ${openJobs}.`),
    nodes === 0 && warn("No node is connected, so no job runs. Start one with this pool as its POOL_ADDRESS."),
    ...cutOff.map(({ url, outbox }) =>
      warn(`It is cut off from ${url}, with ${outbox} messages waiting. Its log says why; it keeps trying.`),
    ),
    debts.length > 0 && warn("Customers are owed money. See `openagents earnings`, and run: openagents refund"),
  ].filter((result) => result !== false);
}

/**
 * Checks that a gRPC server answers at the address. Any reply to the standard health check counts, even
 * "unimplemented". The call carries a random token, so the server learns none of ours.
 */
async function checkReachable(address: string, tls: PoolEndpoint["tls"]): Promise<CheckResult> {
  const channel = new PoolChannel({ addresses: [address], tls, token: randomBytes(32) });
  const same = (bytes: Buffer): Buffer => bytes;
  const deadline = systemClock.now() + CHECK_TIMEOUT;
  const failure = await new Promise<string | undefined>((resolve) => {
    channel
      .client()
      .makeUnaryRequest("/grpc.health.v1.Health/Check", same, same, Buffer.alloc(0), { deadline }, (error) =>
        resolve(
          error?.code === status.UNAVAILABLE || error?.code === status.DEADLINE_EXCEEDED ? error.details : undefined,
        ),
      );
  });
  channel.close();
  if (failure === undefined) return ok(`${address} answers${tls ? " over TLS" : ""}.`);
  return fail(`${address} does not answer (${failure}). Start it, or check POOL_ADDRESS, POOL_PORT and POOL_SSL.`);
}
