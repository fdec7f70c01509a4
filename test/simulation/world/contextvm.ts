import { toSeconds } from "../../../src/base/clock.js";
import type { NostrEvent } from "../../../src/nostr/event.js";
import { readInvoice } from "../../../src/wallet/invoice.js";
import { CUSTOMER, POOL, STRANGER } from "./keys.js";

export function signMessage(message: object, now: number, author = CUSTOMER, tags = [["support_oversized_transfer"]]) {
  const content = JSON.stringify({ jsonrpc: "2.0", ...message });
  return author.sign({ kind: 25910, tags: [["p", POOL.pubkey], ...tags], content, created_at: toSeconds(now) });
}

/** Makes a new wrap each time. The event's id decides which of the two kinds it is. */
export function wrapped(event: NostrEvent, kind = event.id < "8" ? 1059 : 21059) {
  const content = STRANGER.encrypt(POOL.pubkey, JSON.stringify(event), "nip44");
  return STRANGER.sign({ kind, tags: [["p", POOL.pubkey]], content, created_at: event.created_at });
}

/** Returns a ContextVM reply in the form of the NIP-90 reply that says the same, and any other event as it is. */
export function replyOf(outer: NostrEvent): NostrEvent {
  const isWrap = outer.kind === 1059 || outer.kind === 21059;
  const event: NostrEvent = isWrap ? JSON.parse(CUSTOMER.decrypt(outer.pubkey, outer.content)) : outer;
  if (event.kind !== 25910) return event;
  const { method, params, result, error } = JSON.parse(event.content);
  const feedback = (status: string, content: string, ...tags: string[][]) => ({
    ...event,
    kind: 7000,
    content,
    tags: [["status", status], ...tags, ...event.tags],
  });
  if (error || result?.isError) return feedback("error", error?.message ?? result.content[0].text);
  if (result) return { ...event, content: result.content[0].text };
  if (params.pay_req)
    return feedback("payment-required", "", ["amount", `${readInvoice(params.pay_req).msats}`, params.pay_req]);
  return feedback(/^(processing|Working)/.test(params.message) ? "processing" : method, params.message ?? "");
}
