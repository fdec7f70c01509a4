import { DAY } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { isRecord, parseJson } from "../../base/json.js";
import { TIMING } from "../../base/limits.js";
import { cancelledIds } from "../../nip90/cancellation.js";
import { feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import type { EventTemplate, NostrEvent } from "../../nostr/event.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { ActionOutcome } from "../core/action.js";
import { AGENT_RETENTION } from "../store/agent-store.js";

export interface ActionRequestEvent {
  actionType: string;
  /** The id of the request. */
  actionId: string;
  payload: Record<string, unknown>;
  requester: string;
}

export type ActionHandler = (event: ActionRequestEvent) => unknown;

/** Actions that a trusted key asks for, as encrypted jobs: `run-on` is the type, and the input its arguments as JSON. */
export class Delegation {
  readonly #runtime: AgentRuntime;

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  async handle(event: NostrEvent, onAction?: ActionHandler): Promise<void> {
    const { store, clock, policy } = this.#runtime;
    const { id: actionId, pubkey: requester } = event;
    const { job, unreadable } = this.#read(event);
    if (job.expiration <= clock.now() || (await this.isCancelled(requester, actionId))) return;
    await store.values.set(`request:${actionId}`, event, 2 * DAY);
    try {
      if (!job.encrypted || unreadable) throw new Error("A request for an action must be encrypted for the agent.");
      const payload = payloadOf(job.input[0]?.data || "{}");
      if (onAction) return void (await onAction({ actionType: job.runOn, actionId, payload, requester }));
      const cause = { ...policy.cause, answers: actionId };
      await this.settle(actionId, await policy.because(cause, () => this.#runtime.perform(job.runOn, payload)));
    } catch (error) {
      await this.reject(actionId, messageOf(error));
    }
  }

  /** Notes a deletion (NIP-09). It may arrive before its request, and counts only from that request's author. */
  async cancel(deletion: NostrEvent): Promise<void> {
    const { values } = this.#runtime.store;
    for (const id of cancelledIds(deletion))
      await values.set(`cancelled:${deletion.pubkey}:${id}`, true, AGENT_RETENTION);
  }

  async isCancelled(requester?: string, id?: string): Promise<boolean> {
    return (await this.#runtime.store.values.get(`cancelled:${requester}:${id}`)) !== undefined;
  }

  async settle(id: string, outcome: ActionOutcome): Promise<void> {
    if (outcome.status === "done") await this.complete(id, outcome.result ?? {});
    else if (outcome.status !== "waiting") await this.reject(id, outcome.reason);
  }

  complete(id: string, result: unknown): Promise<void> {
    return this.#answer(id, (answerer) => resultEvent(answerer, JSON.stringify(result)));
  }

  reject(id: string, text: string): Promise<void> {
    return this.#answer(id, (answerer) => feedbackEvent(answerer, { status: "error", text }));
  }

  /** Only a request's first answer is sent. */
  async #answer(id: string, draft: (answerer: ReplyContext) => EventTemplate): Promise<void> {
    const { store, network, identity, clock, settings, log } = this.#runtime;
    const event = await store.values.take<NostrEvent>(`request:${id}`);
    if (!event) return log.warn(`No request ${id} is open, so its answer was not sent.`);
    const request = this.#read(event);
    const encrypt = (text: string): string => identity.encrypt(event.pubkey, text, schemeOf(event.content));
    const named = network.relays.destinations(request.job.relays).filter((url) => !network.relays.isOwn(url));
    await network.publish(draft({ request, now: clock.now(), encrypt }), [...settings.relays, ...named]);
  }

  #read(event: NostrEvent): ParsedRequest {
    const { identity, clock } = this.#runtime;
    return parseRequest(event, identity, clock.now() + TIMING.requestTtl);
  }
}

function payloadOf(json: string): Record<string, unknown> {
  const payload = parseJson(json);
  if (isRecord(payload)) return payload;
  throw new Error("The request's input must be the action's arguments, as a JSON object.");
}
