import { type Clock, DAY } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { isRecord, parseJson } from "../../base/json.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { cancelledIds } from "../../nip90/cancellation.js";
import { feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import type { EventTemplate, NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { ActionHandler, ActionOutcome, PerformAction } from "../core/action.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import type { AgentNetwork } from "../nostr/agent-network.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import type { KeyValueStore } from "../store/key-value-store.js";

export interface DelegationDeps {
  identity: Identity;
  network: Pick<AgentNetwork, "publish" | "destinations">;
  values: KeyValueStore;
  causes: CauseTracker;
  perform: PerformAction;
  clock: Clock;
  log: Logger;
}

/**
 * Runs and answers delegated actions. A trusted key asks for one with an encrypted job request, whose `run-on` is the
 * action's type and whose input is its arguments as JSON.
 */
export class Delegation {
  readonly #deps: DelegationDeps;

  constructor(deps: DelegationDeps) {
    this.#deps = deps;
  }

  /** Performs a request and answers it. With `onAction`, both are left to that handler. */
  async handle(event: NostrEvent, onAction?: ActionHandler): Promise<void> {
    const { values, clock, causes, perform } = this.#deps;
    const { id: actionId, pubkey: requester } = event;
    const { job, unreadable } = this.#parse(event);
    if (job.expiration <= clock.now() || (await this.isCancelled(requester, actionId))) return;
    await values.set(`request:${actionId}`, event, 2 * DAY);
    try {
      if (!job.encrypted || unreadable) throw new Error("A request for an action must be encrypted for the agent.");
      const payload = payloadOf(job.input[0]?.data || "{}");
      if (onAction) return void (await onAction({ actionType: job.runOn, actionId, payload, requester }));
      const cause = { ...causes.current, answers: actionId };
      await this.settle(actionId, await causes.because(cause, () => perform(job.runOn, payload)));
    } catch (error) {
      await this.reject(actionId, messageOf(error));
    }
  }

  /** Records a deletion (NIP-09). It may arrive before its request, and counts only if both have the same author. */
  async cancel(deletion: NostrEvent): Promise<void> {
    const { values } = this.#deps;
    for (const id of cancelledIds(deletion))
      await values.set(`cancelled:${deletion.pubkey}:${id}`, true, AGENT_RETENTION);
  }

  async isCancelled(requester?: string, id?: string): Promise<boolean> {
    return (await this.#deps.values.get(`cancelled:${requester}:${id}`)) !== undefined;
  }

  /** Answers a request with its action's outcome. While the action waits for approval, the request stays open. */
  async settle(id: string, outcome: ActionOutcome): Promise<void> {
    if (outcome.status === "done") await this.complete(id, outcome.result ?? {});
    else if (outcome.status !== "waiting") await this.reject(id, outcome.reason);
  }

  complete(id: string, result: unknown): Promise<void> {
    return this.#answer(id, (context) => resultEvent(context, JSON.stringify(result)));
  }

  reject(id: string, text: string): Promise<void> {
    return this.#answer(id, (context) => feedbackEvent(context, { status: "error", text }));
  }

  /** Takes the request out of the store, so that only its first answer is sent. */
  async #answer(id: string, draft: (context: ReplyContext) => EventTemplate): Promise<void> {
    const { values, network, identity, clock, log } = this.#deps;
    const event = await values.take<NostrEvent>(`request:${id}`);
    if (!event) return log.warn(`No request ${id} is open, so its answer was not sent.`);
    const request = this.#parse(event);
    const encrypt = (text: string): string => identity.encrypt(event.pubkey, text, schemeOf(event.content));
    await network.publish(draft({ request, now: clock.now(), encrypt }), network.destinations(request.job.relays));
  }

  #parse(event: NostrEvent): ParsedRequest {
    const { identity, clock } = this.#deps;
    return parseRequest(event, identity, clock.now() + TIMING.requestTtl);
  }
}

function payloadOf(json: string): Record<string, unknown> {
  const payload = parseJson(json);
  if (isRecord(payload)) return payload;
  throw new Error("The request's input must be the action's arguments, as a JSON object.");
}
