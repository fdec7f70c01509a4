import type { AgentRuntime } from "./agent-runtime.js";
import type { ActionRequestEvent } from "./core/action.js";
import type { SignalEvent } from "./core/signal.js";
import { handlerRuntime } from "./engine/handler-runtime.js";
import type { SignalConsumer } from "./engine/signal-loop.js";
import { actionsFor, promptFor } from "./engine/signal-prompt.js";
import type { SignalRule } from "./engine/signal-rule.js";
import { SIGNAL_RULES } from "./signals/index.js";

/**
 * Handles one signal, with a runtime that acts under that signal's cause even from a queue. A room's next signal waits
 * until the promise that it returns has settled.
 */
export type SignalHandler = (signal: SignalEvent, runtime: AgentRuntime) => unknown;

/** Returns a model's answer to a prompt. No answer, or `[SKIP]`, does nothing. */
export type GenerateResponseFn = (prompt: string) => Promise<string | null | undefined> | string | null | undefined;

/**
 * How an `AutonomousAgent` responds to signals.
 *
 * @example
 * ```ts
 * import type { AutonomousAgentOptions } from "openagents-node/agent";
 *
 * declare function askMyModel(prompt: string): Promise<string>;
 *
 * export const options: AutonomousAgentOptions = { generateResponse: askMyModel, responseCooldown: 60 };
 * ```
 */
export interface AutonomousAgentOptions {
  /** Logs each signal's type, and each action's outcome. The default is true. */
  verbose?: boolean;
  /** Is given every signal. If it is set, `generateResponse` is not used. */
  onSignal?: SignalHandler;
  /** Is given a prompt for each signal, and the agent acts on its answer. */
  generateResponse?: GenerateResponseFn;
  /** Is given delegated actions in place of the built-in dispatch, and answers them through `runtime.proactive`. */
  onAction?: (request: ActionRequestEvent, runtime: AgentRuntime) => unknown;
  /** How many seconds to keep quiet in a channel after speaking there. The default is 120. */
  responseCooldown?: number;
}

/**
 * An agent that passes each signal to your code, or as a prompt to your model.
 *
 * @example
 * ```ts
 * import { AgentRuntime, AutonomousAgent } from "openagents-node/agent";
 *
 * const runtime = new AgentRuntime();
 * await runtime.connect();
 *
 * new AutonomousAgent(runtime, {
 *   async onSignal({ signalType, senderAddress }, { social }) {
 *     if (signalType === "new_follower" && senderAddress) await social.follow(senderAddress);
 *   },
 * }).start();
 * ```
 */
export class AutonomousAgent {
  readonly #runtime: Pick<AgentRuntime, "lifecycle" | "causes" | "settings" | "log">;
  readonly #consumer: SignalConsumer;
  readonly #verbose: boolean;

  constructor(runtime: AgentRuntime, options: AutonomousAgentOptions = {}) {
    const { onSignal, generateResponse, onAction, responseCooldown, verbose = true } = options;
    const { causes } = runtime;
    this.#runtime = runtime;
    this.#verbose = verbose;
    this.#consumer = {
      wants: (signal) => Boolean(onSignal || (generateResponse && answerableRuleOf(signal))),
      onSignal: (signal, inHandler) => {
        const rule = answerableRuleOf(signal);
        this.#report(`Signal: ${signal.signalType}`);
        if (onSignal) return causes.callProgram(() => onSignal(signal, handlerRuntime(runtime, inHandler)));
        return generateResponse && rule && this.#respond(signal, rule, generateResponse);
      },
      repeatable: !onSignal,
      onAction:
        onAction &&
        ((request, inHandler) => causes.callProgram(() => onAction(request, handlerRuntime(runtime, inHandler)))),
      responseCooldown,
    };
  }

  /** Starts handling signals. The runtime must be connected, and have no other agent running. */
  start(): void {
    this.#runtime.lifecycle.startConsumer(this.#consumer);
  }

  /** Stops handling signals. Those that arrive from now on wait in the store. */
  stop(): void {
    this.#runtime.lifecycle.stopConsumer(this.#consumer);
  }

  async #respond(signal: SignalEvent, rule: SignalRule, generate: GenerateResponseFn): Promise<void> {
    const { lifecycle, causes, settings, log } = this.#runtime;
    const { policy, store, executor } = lifecycle.services;
    await policy.countModelCall(causes.current);
    const history = signal.room ? await store.history.of(signal.room) : [];
    const answer = await causes.callProgram(() => generate(promptFor(signal, rule, history, settings.owner)));
    const actions = actionsFor(signal, rule, answer?.trim() ?? "");
    if (!actions)
      return log.warn(`The answer to ${signal.signalType} is not one of the decisions, so nothing was done.`);
    for (const { type, args } of actions) {
      const outcome = await executor.perform(type, args);
      this.#report(`Action: ${type}, ${outcome.status}. ${"reason" in outcome ? outcome.reason : ""}`.trim());
    }
  }

  #report(text: string): void {
    if (this.#verbose) this.#runtime.log.info(text);
  }
}

/** A signal's rule, if it gives a model a way to answer. */
function answerableRuleOf({ signalType }: SignalEvent): SignalRule | undefined {
  return SIGNAL_RULES.find(({ type, reply, decisions }) => type === signalType && (reply || decisions));
}
