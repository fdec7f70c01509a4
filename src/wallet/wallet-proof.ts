import { hash } from "node:crypto";
import { parseFields } from "../base/json.js";
import { APP_DATA } from "../nip90/kinds.js";
import { tagValue, toEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import { verifyEvent } from "../nostr/schnorr.js";

/**
 * The id of an NWC connection. One service key may serve many accounts, so it needs both keys. Hashing them keeps
 * whoever sees the id from finding our traffic on the wallet's relay.
 */
export function nwcWalletId(walletPubkey: string, clientPubkey: string): string {
  return hash("sha256", `nwc:${walletPubkey}:${clientPubkey}`);
}

/**
 * Signs, with a connection's secret, that a node has that connection. The id alone proves nothing, since both of its
 * keys are public on the wallet's relay. The proof goes only to the pool, never to a relay.
 */
export function signWalletProof(walletPubkey: string, client: Identity, node: string): string {
  const tags = [["p", walletPubkey]];
  return JSON.stringify(client.sign({ kind: APP_DATA, created_at: 0, tags, content: statement(node) }));
}

/** Whether the proof shows that this node has the secret of the wallet with this id. */
export function provesWallet(proof: string, wallet: string, node: string): boolean {
  const event = toEvent(parseFields(proof));
  if (event?.kind !== APP_DATA || event.content !== statement(node)) return false;
  return nwcWalletId(tagValue(event.tags, "p") ?? "", event.pubkey) === wallet && verifyEvent(event);
}

function statement(node: string): string {
  return `openagents-node: the node ${node} has this wallet`;
}
