import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { Client } from "../../src/client/index.js";
import { defineRunner } from "../../src/index.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";
import { dialTrusted } from "../../src/relay-client/dial.js";
import { RelaySet } from "../../src/relay-client/relay-set.js";
import { STRFRY_LIMITS } from "../../src/relay-server/limits.js";
import { startRelay } from "../../src/relay-server/server.js";
import { untilAnnounced } from "../../src/testing/announced.js";
import type { TestNetworkOptions } from "../../src/testing/index.js";
import { startRig } from "../support/rig.js";

export const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

export const copy = (more = {}) =>
  defineRunner({
    name: "copy",
    sockets: { in: { file: { type: "file", required: true } }, out: { copy: { type: "file" } } },
    run: ({ input }) => input.file,
    ...more,
  });

export const echo = () =>
  defineRunner({
    name: "echo",
    sockets: { in: { text: { type: "string", required: true }, tail: { type: "string", default: "" } } },
    run: ({ input }) => input.text + input.tail,
  });

/** Starts a pool on a relay with strfry's limits, a node with these runners, and a client. */
export async function startFileRig(runners, { env, ...options }: TestNetworkOptions = {}) {
  const relay = await startRelay({ limits: STRFRY_LIMITS });
  onTestFinished(relay.close);
  const rig = await startRig({ ...options, env: { NOSTR_RELAYS: relay.url, ...env } });
  const client = new Client({ relays: [relay.url], wallet: rig.network.nwc("customer") });
  onTestFinished(() => client.close());
  if (runners.length > 0) await rig.join(runners, { NWC: rig.network.nwc("provider") });
  await untilAnnounced(client, runners);
  const ready = rig.poolLines.map((line) => JSON.parse(line)).find(({ msg }) => msg === "The pool is ready.");
  const call = async (name: string, input, callOptions = {}) =>
    client.call(await client.find(name), input, callOptions);
  const ask = async (...given: Parameters<typeof call>) => (await call(...given)).result();
  const relays = new RelaySet([relay.url], {
    dial: dialTrusted,
    clock: systemClock,
    log: silentLogger,
    verify: verifyEvent,
  });
  onTestFinished(() => relays.close());
  const query = async (filter) => (await relays.query(filter)).events;
  return { query, ...rig, relay, client, call, ask, url: ready.files as string };
}

/** A Blossom server as BUD-01 and BUD-02 describe it, which can be given a fault. */
export async function startBlossom(fault?: "slow" | "full" | "corrupt") {
  const blobs = new Map<string, Buffer>();
  const state = { fault, requests: 0, refusesGet: () => false };
  const server = createServer(async (request, response) => {
    state.requests++;
    if (state.fault === "slow") return;
    if (request.method !== "PUT") {
      if (state.refusesGet()) return response.writeHead(503).end();
      const blob = blobs.get(String(request.url).slice(1, 65));
      return response.writeHead(blob ? 200 : 404).end(state.fault === "corrupt" ? blob?.map((byte) => byte ^ 1) : blob);
    }
    const body = await buffer(request);
    if (state.fault === "full") return response.writeHead(507, { "x-reason": "The disk is full" }).end();
    const hash = sha256(body);
    const token = JSON.parse(Buffer.from(String(request.headers.authorization).slice(6), "base64url").toString());
    if (!token.tags.some(([name, value]) => name === "x" && value === hash)) return response.writeHead(401).end();
    blobs.set(hash, body);
    response.writeHead(201).end(JSON.stringify({ url: `${url}/${hash}.bin`, sha256: hash, size: body.length }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return Object.assign(state, { url, blobs });
}
