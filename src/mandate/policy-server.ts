import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { AddressGuard } from "../base/address-guard.js";
import { systemClock } from "../base/clock.js";
import { createLogger } from "../base/create-logger.js";
import { dataFile, loadOrCreateSecret } from "../base/data-dir.js";
import { messageOf, SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { parseFields } from "../base/json.js";
import { commonSettings } from "../base/settings/common.js";
import { readEnvironment } from "../base/settings/environment.js";
import { secretKeySigner } from "../client/keys.js";
import { dialTrusted } from "../relay-client/dial.js";
import { FileAttempts } from "../wallet/file-attempts.js";
import { NwcWallet } from "../wallet/nwc-wallet.js";
import { BallotBox } from "./ballot-box.js";
import { PolicyError } from "./errors.js";
import { MandateLedger } from "./ledger.js";
import { AgentPolicy } from "./policy.js";
import { PolicyStore } from "./policy-store.js";
import { Polls, type PollsOptions } from "./polls.js";
import { policySettings } from "./settings.js";

const MAX_ORDER_BYTES = 32 * 1024;

/**
 * The options of `startPolicy`. The wallet, the voters and the port come from the settings in `env`.
 *
 * @example
 * ```ts
 * import { startPolicy } from "openagents-node/agent";
 *
 * const env = { NOSTR_RELAYS: "wss://relay.example.com", POLICY_NWC: "…", POLICY_VOTERS: "npub1…" };
 * const policy = await startPolicy({ env });
 * ```
 */
export interface StartPolicyOptions extends PollsOptions {
  /** Decides which sellers' URLs may be fetched. By default, public ones. */
  guard?: AddressGuard;
}

/** A policy that is listening for orders. */
export interface RunningPolicy {
  /** Where it listens. Give this to the agent as POLICY_URL. */
  url: string;
  /** The key that signs its jobs' requests, in hex. Providers see it as their customer. */
  pubkey: string;
  /** Stops listening, and closes the wallet and the store. */
  close(): Promise<void>;
}

/**
 * Serves an `AgentPolicy` on loopback, as `openagents policy` does. It holds the wallet's secret, so run it in a
 * process that the agent cannot read.
 *
 * @example
 * ```ts
 * import { startPolicy } from "openagents-node/agent";
 *
 * const policy = await startPolicy();
 * console.log(policy.url);
 * ```
 */
export async function startPolicy(options: StartPolicyOptions = {}): Promise<RunningPolicy> {
  const { env = readEnvironment(), clock = systemClock, guard = new AddressGuard() } = options;
  const { dataDir, logLevel } = commonSettings(env);
  const { nwc, voters, quorum, port } = policySettings(env);
  const log = options.log ?? (await createLogger(logLevel));
  const signer = secretKeySigner(loadOrCreateSecret(dataDir, "policy.key"));
  const pubkey = await signer.getPublicKey();
  const polls = new Polls({ ...options, env, log });
  // The store's lock stops a second policy from using this ledger, since two could exceed a cap together.
  const store = await PolicyStore.open(dataFile(dataDir, "policy.db"), clock);
  const wallet = new NwcWallet(nwc, { dial: dialTrusted, clock, log });
  const attempts = new FileAttempts(dataFile(dataDir, "policy-payments.jsonl"));
  const closing = new AbortController();
  const ledger = new MandateLedger({ wallet, attempts, store, clock, closing: closing.signal });
  const fetch = guardedFetch(guard);
  const ballotBox = new BallotBox({ voters, polls, store, clock, log });
  const policy = new AgentPolicy({
    voters,
    quorum,
    signer,
    polls,
    ballotBox,
    ledger,
    store,
    fetch,
    clock,
    log,
    closing: closing.signal,
  });

  const server = createServer(getRequestListener(routes(policy).fetch, { overrideGlobalObjects: false }));
  const close = async (): Promise<void> => {
    if (closing.signal.aborted) return;
    closing.abort();
    server.close().closeAllConnections();
    polls.close();
    await Promise.all([ballotBox.close(), policy.idle()]);
    wallet.close();
    await store.close();
  };
  await once(server.listen(port, "127.0.0.1"), "listening").catch(async (error: unknown) => {
    await close();
    throw new SetupError(`The policy cannot listen on port ${port} (${messageOf(error)}). Set another POLICY_PORT.`);
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, pubkey, close };
}

function routes(policy: AgentPolicy): Hono {
  return new Hono()
    .post("/orders", bodyLimit({ maxSize: MAX_ORDER_BYTES }), async (context) =>
      context.json(await policy.enforce(parseFields(await context.req.text()))),
    )
    .get("/mandates/:id", async (context) => context.json(await policy.report(context.req.param("id"))))
    .onError((error, context) =>
      error instanceof PolicyError
        ? context.json({ gate: error.gate, reason: error.reason }, 403)
        : context.json({ reason: error.message }, 500),
    );
}
