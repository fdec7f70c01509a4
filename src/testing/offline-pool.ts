import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock as clock } from "../base/clock.js";
import { silentLogger as log } from "../base/logger.js";
import { Client } from "../client/client.js";
import { Identity } from "../nostr/identity.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { openAccess } from "../pool/allow-list/access.js";
import { openPool } from "../pool/pool.js";
import { MemoryRelay } from "../relay-server/memory-relay.js";
import type { Connector } from "../rpc/connector.js";
import type { Connect } from "../rpc/stream.js";
import { openDatabase } from "../store/drivers/open-database.js";
import { connectInMemory, connectorInMemory, dialInMemory } from "./in-memory.js";

const RELAY = "ws://relay.invalid";
const FILES = "http://files.invalid";

/** A real relay, pool and client, connected in memory, and what one node needs to join them. */
export interface OfflinePool {
  client: Client;
  connect: Connect;
  connector: Connector;
  token: Uint8Array;
  dataDir: string;
  close(): Promise<void>;
}

export async function openOfflinePool(): Promise<OfflinePool> {
  const dataDir = mkdtempSync(join(tmpdir(), "openagents-"));
  const dial = dialInMemory(new MemoryRelay({ clock }));
  const pool = await openPool({
    database: await openDatabase(undefined, dataDir, clock, log),
    identity: new Identity(randomBytes(32)),
    urls: [RELAY],
    dial,
    dialStranger: dial,
    lnurlFetch: () => Promise.reject(new Error("An offline pool reaches no Lightning address.")),
    files: { ownUrl: FILES },
    access: openAccess,
    clock,
    log,
    verify: (event) => verifyEvent(event),
  });
  const client = new Client({ relays: [RELAY], dial, fileFetch: (...given) => pool.serveFiles(new Request(...given)) });
  const token = randomBytes(32);
  const { pubkey } = new Identity(token);
  return {
    client,
    connect: connectInMemory(pool, pubkey),
    connector: connectorInMemory(pool.connector, pubkey),
    token,
    dataDir,
    async close() {
      await client.close();
      await pool.close();
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
