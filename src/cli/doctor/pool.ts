import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type StatusObject, status } from "@grpc/grpc-js";
import { systemClock } from "../../base/clock.js";
import { loadOrCreateSecret } from "../../base/data-dir.js";
import { commonSettings } from "../../base/settings/common.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { secretKey, text } from "../../base/settings/formats.js";
import { type ConnectionSettings, tokenFileOf } from "../../node/pool/connection.js";
import { poolSetting } from "../../node/settings.js";
import type { Admin } from "../../pool/admin/admin.js";
import { PoolChannel, type PoolEndpoint } from "../../rpc/channel.js";
import { JOIN_METHOD } from "../../rpc/services.js";
import { findPool } from "../find-pool.js";
import { CHECK_TIMEOUT, type CheckResult, type ClockOffsets, fail, ok, warn } from "./check-result.js";

/**
 * Checks the operator's own pool, and the one that a node with these settings would join. The default public pool is
 * never dialled, unless POOL_ADDRESS names it.
 */
export async function checkPool(env: Environment, offsets: ClockOffsets): Promise<CheckResult[]> {
  const named = setting(env, "POOL_ADDRESS", text) && poolSetting(env);
  const joined =
    typeof named === "object"
      ? named.addresses.map((address) => checkAdmission(address, named.tls, existingToken(env, named)))
      : [];
  const found = await findPool(env);
  const own = found ? await checkOwnPool(found.pool.admin, offsets).finally(() => found.pool.close()) : [];
  const results = [...own, ...(await Promise.all(joined))];
  if (results.length > 0) return results;
  if (named === "embedded") return [warn("The embedded pool is not running. Start the node.")];
  return [
    warn(
      "None is running here, and POOL_ADDRESS is not set, so a node with no default of its own would join the public " +
        "pool, which was not checked. Set POOL_ADDRESS, or run: openagents pool",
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
 * Checks that the pool answers, and lets this node in. It opens the job stream with the node's token and ends it before
 * the hello, so the node does not join and is offered no job.
 */
async function checkAdmission(address: string, tls: PoolEndpoint["tls"], token?: Uint8Array): Promise<CheckResult> {
  // A node that has no token yet will make a random one.
  const channel = new PoolChannel({ addresses: [address], tls, token: token ?? randomBytes(32) });
  const { path, requestSerialize, responseDeserialize } = JOIN_METHOD;
  const options = { deadline: systemClock.now() + CHECK_TIMEOUT };
  const { code, details } = await new Promise<StatusObject>((resolve) => {
    const client = channel.client();
    const call = client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, channel.metadata(), options);
    call.on("status", resolve).on("error", resolve).resume().end();
  });
  channel.close();
  const answers = `${address} answers${tls ? " over TLS" : ""}`;
  switch (code) {
    case status.OK:
      return ok(`${answers}, and lets this node in.`);
    case status.UNAUTHENTICATED:
    case status.PERMISSION_DENIED:
      return fail(
        token
          ? `${address} refuses this node (${details}). Have its operator add the node to the allow-list.`
          : `${address} refuses unknown nodes. Run: openagents keygen. Set NODE_TOKEN to the secret key, and have the public key added to the allow-list.`,
      );
    case status.UNAVAILABLE:
    case status.DEADLINE_EXCEEDED:
      return fail(`${address} does not answer (${details}). Start it, or check POOL_ADDRESS, POOL_PORT and POOL_SSL.`);
    default:
      return ok(`${answers}. It has no job stream, so the node will poll it, and its token was not checked.`);
  }
}

/** Returns the token that the node would use, without creating one. */
function existingToken(env: Environment, pool: ConnectionSettings["pool"]): Uint8Array | undefined {
  const { dataDir } = commonSettings(env);
  const file = tokenFileOf(pool);
  const given = setting(env, "NODE_TOKEN", secretKey);
  return given ?? (existsSync(join(dataDir, file)) ? loadOrCreateSecret(dataDir, file) : undefined);
}
