import { randomBytes } from "node:crypto";
import {
  EncryptionMode,
  GiftWrapMode,
  NostrClientTransport,
  PrivateKeySigner,
  withClientPayments,
} from "@contextvm/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";

// Node 20 has no WebSocket of its own, and the SDK needs one.
Object.assign(globalThis, { WebSocket });

export const MODES = {
  clear: { encryptionMode: EncryptionMode.DISABLED },
  "kind 1059": { encryptionMode: EncryptionMode.REQUIRED, giftWrapMode: GiftWrapMode.PERSISTENT },
  "kind 21059": { encryptionMode: EncryptionMode.REQUIRED, giftWrapMode: GiftWrapMode.EPHEMERAL },
};

/** Connects ContextVM's own client to a server. Its default relays are public, so every list of them is given. */
export async function connectSdk(relay: string, serverPubkey: string, mode: object, pay = (_: string): unknown => 0) {
  const secretKey = randomBytes(32).toString("hex");
  const signer = new PrivateKeySigner(secretKey);
  const transport = new NostrClientTransport({
    signer,
    serverPubkey,
    relayHandler: [relay],
    discoveryRelayUrls: [],
    fallbackOperationalRelayUrls: [],
    logLevel: "silent",
    ...mode,
  });
  const handlers = [{ pmi: "bitcoin-lightning-bolt11", handle: async ({ pay_req }) => void (await pay(pay_req)) }];
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(withClientPayments(transport, { handlers }));
  return {
    client,
    secretKey,
    pubkey: await signer.getPublicKey(),
    call: (name: string, input = {}, options = {}) =>
      client.callTool({ name, arguments: input }, undefined, { onprogress() {}, ...options }),
  };
}
