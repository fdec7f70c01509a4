import { createHmac, hash, randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { REFUND_CLAIMS } from "../../src/nip90/refund.js";
import type { NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import type { PlayBank } from "../../src/testing/index.js";
import type { FaultyRelay } from "../support/faulty-relay.js";
import { serve } from "./serve.js";

function invoice(bank: PlayBank, account: string, msats: number) {
  bank.deposit(account);
  return bank.issue(account, { msats, description: "", ttl: 600_000 });
}

/** An L402 endpoint. Its token commits to the invoice's hash, so a preimage alone proves the payment. */
export async function startEndpoint(bank: PlayBank, msats: number, body: string, field = "macaroon") {
  const key = randomBytes(32);
  const tokenOf = (paymentHash: string) => createHmac("sha256", key).update(paymentHash).digest("base64");
  const origin = await serve(({ headers }, response) => {
    const [, token, preimage = ""] = /^L402 (.+):(\w{64})$/.exec(headers.authorization ?? "") ?? [];
    if (token === tokenOf(hash("sha256", Buffer.from(preimage, "hex")))) return response.end(body);
    const { bolt11, hash: paymentHash } = invoice(bank, "endpoint", msats);
    const challenge = `L402 ${field}="${tokenOf(paymentHash)}", invoice="${bolt11}"`;
    return response.writeHead(402, { "www-authenticate": challenge }).end();
  });
  return { url: `${origin}/market` };
}

export interface Offer {
  account: string;
  msats: number;
  result?: string;
  currency?: string;
  /** The invoice is for this much, whatever the quote. */
  invoiced?: number;
  /** The invoice goes with the result. */
  after?: boolean;
  fails?: boolean;
  /** It fails once it is paid, and pays the invoice of a refund claim. */
  refunds?: boolean;
  /** The result of a paid job waits for this. */
  ready?: Promise<unknown>;
}

/** A NIP-90 provider that can be made to misbehave, as a pool cannot. Returns the job that it sells. */
export function startProvider(relay: FaultyRelay, bank: PlayBank, offer: Offer) {
  const { account, msats, result = "HELLO", currency = "bitcoin", invoiced = msats } = offer;
  const identity = new Identity(randomBytes(32));
  const answer = ({ id, pubkey }: NostrEvent, kind: number, tags: string[][], content = "") =>
    relay.add(
      identity.sign({
        kind,
        created_at: Math.floor(Date.now() / 1000),
        tags: [["e", id], ["p", pubkey], ...tags],
        content,
      }),
    );
  const event = (request: NostrEvent): undefined => {
    if (offer.fails) return void answer(request, 7000, [["status", "error", "Out of ink."]]);
    if (msats === 0) return void answer(request, 6003, [], result);
    const { bolt11, hash: wanted } = invoice(bank, account, invoiced);
    const amount = ["amount", String(msats), bolt11, currency];
    if (offer.after) return void answer(request, 6003, [amount], result);
    bank.onPayment(async (payment) => {
      await offer.ready;
      if (payment.invoice.hash !== wanted) return;
      if (offer.refunds) answer(request, 7000, [["status", "error", "Out of ink."]]);
      else answer(request, 6003, [], result);
    });
    answer(request, 7000, [["status", "payment-required"], amount]);
  };
  const link = new RelayLink(relay.url, {
    dial: relay.dial,
    clock: systemClock,
    log: silentLogger,
    sign: (auth) => identity.sign(auth),
  });
  onTestFinished(() => link.close());
  link.follow({ kinds: [5003], "#p": [identity.pubkey] }, { since: () => 0, event });
  const refund = ({ pubkey, content }: NostrEvent): undefined =>
    void bank.pay(account, identity.decrypt(pubkey, content));
  if (offer.refunds) link.follow({ ...REFUND_CLAIMS, "#p": [identity.pubkey] }, { since: () => 0, event: refund });
  const tags = [
    ["param", "run-on", "shout"],
    ["i", "hello", "text"],
  ];
  return { provider: identity.pubkey, kind: 5003, tags, content: "" };
}
