import { randomUUID } from "node:crypto";
import { SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { TIMING } from "../base/limits.js";
import { FEEDBACK, resultKind } from "../nip90/kinds.js";
import { type JobReply, parseReply } from "../nip90/reply.js";
import { buildRequestEvent } from "../nip90/request-event.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import { MandateError, PolicyError, type PolicyGate } from "./errors.js";
import { type MandateStatement, ORDER_KIND, type PayOrder } from "./order.js";
import type { Proposal } from "./proposal.js";
import type { Purchase } from "./purchase.js";

export interface MandateSessionDeps extends Proposal {
  identity: Identity;
  policyUrl: string;
  /** For sellers' URLs. */
  fetch: typeof fetch;
}

/** One run's means: the session key, the relays, and the way to the policy. The wallet is not among them. */
export class MandateSession {
  readonly deps: MandateSessionDeps;

  constructor(parts: MandateSessionDeps) {
    this.deps = parts;
  }

  /** With nothing to pay, the order asks for the statement. */
  sign(pay?: PayOrder): NostrEvent {
    const { identity, mandate, clock } = this.deps;
    const content = JSON.stringify({ proposal: mandate.id, pay });
    return identity.sign({ kind: ORDER_KIND, created_at: toSeconds(clock.now()), tags: [], content });
  }

  async submit(order: NostrEvent): Promise<MandateStatement> {
    const { policyUrl, signal } = this.deps;
    const request = { method: "POST", body: JSON.stringify(order), signal };
    const response = await fetch(new URL("/orders", policyUrl), request).catch((error: Error) => {
      signal?.throwIfAborted();
      const mend = "Start `openagents policy`, and run again: nothing is paid twice.";
      throw new MandateError(`The policy at ${policyUrl} did not answer (${messageOf(error.cause ?? error)}). ${mend}`);
    });
    if (response.ok) return (await response.json()) as MandateStatement;
    const { gate, reason = `status ${response.status}` } = parseFields(await response.text());
    throw gate ? new PolicyError(gate as PolicyGate, String(reason)) : new MandateError(`The policy failed: ${reason}`);
  }

  statement(): Promise<MandateStatement> {
    return this.submit(this.sign());
  }

  /** Sends the request for a job, and gives its id. */
  async request(purchase: Purchase, bid?: number): Promise<string> {
    const { identity, polls, clock } = this.deps;
    const now = clock.now();
    const tags = [
      ["relays", ...polls.board.urls],
      ["expiration", String(toSeconds(now + TIMING.run))],
      ...(bid ? [["bid", String(bid)]] : []),
    ];
    const draft = await buildRequestEvent(purchase, { provider: purchase.provider, now, nonce: randomUUID(), tags });
    const request = identity.sign(draft);
    await polls.board.publish(request);
    return request.id;
  }

  /** The first of the provider's replies to a job that is wanted. It may have come before this run began. */
  reply<Wanted extends JobReply>(
    { provider, kind }: Purchase,
    job: string,
    isWanted: (reply: JobReply) => reply is Wanted,
  ): Promise<Wanted> {
    const { polls, clock, signal } = this.deps;
    const ended = new AbortController();
    return new Promise<Wanted>((resolve, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", () => reject(signal.reason), { signal: ended.signal });
      const late = `${provider} gave no answer to job ${job} within ${TIMING.run / SECOND} s.`;
      const cancel = clock.after(TIMING.run, () => reject(new MandateError(late)));
      const filter = { kinds: [FEEDBACK, resultKind(kind)], authors: [provider], "#e": [job] };
      const unfollow = polls.board.follow(filter, async (event) => {
        const reply = await parseReply(event);
        if (isWanted(reply)) resolve(reply);
        else if (reply.type === "feedback" && reply.status === "error")
          reject(new MandateError(`Job ${job} failed: ${reply.text}`));
      });
      for (const end of [cancel, unfollow]) ended.signal.addEventListener("abort", end);
    }).finally(() => ended.abort());
  }
}
