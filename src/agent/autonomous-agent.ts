import { z } from "zod";
import { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
import type { AgentRuntime } from "./agent-runtime.js";
import type { ActionMessage } from "./core/action.js";
import type { SignalEvent, SignalRule } from "./core/signal.js";
import type { ActionHandler } from "./engine/delegation.js";
import { isSkip, SKIP } from "./engine/model-driver.js";
import { MAX_LINE, transcriptOf } from "./engine/prompt.js";
import type { SignalConsumer } from "./engine/signal-loop.js";
import { SIGNAL_RULES } from "./signals/index.js";

export type SignalHandler = (signal: SignalEvent, runtime: AgentRuntime) => unknown;
export type GenerateResponseFn = (prompt: string) => Promise<string | null | undefined> | string | null | undefined;

export interface AutonomousAgentOptions {
  /** Logs each signal's type, and what came of it. The default is true. */
  verbose?: boolean;
  onSignal?: SignalHandler;
  /** Is given a prompt for each signal, and its answer is acted on. `onSignal` goes before it. */
  generateResponse?: GenerateResponseFn;
  /** Takes delegated actions in place of the built-in ones, and answers them through `runtime.proactive`. */
  onAction?: ActionHandler;
  /** How many seconds to keep quiet in a channel after speaking there. The default is 120. */
  responseCooldown?: number;
}

/** An agent that hands each signal to your code, or to your model with a prompt. */
export class AutonomousAgent {
  readonly #runtime: AgentRuntime;
  readonly #responder: SignalConsumer;
  readonly #verbose: boolean;

  constructor(runtime: AgentRuntime, options: AutonomousAgentOptions = {}) {
    const { onSignal, generateResponse, onAction, responseCooldown, verbose = true } = options;
    this.#runtime = runtime;
    this.#verbose = verbose;
    this.#responder = {
      wants: (signal) => Boolean(onSignal || (generateResponse && ruleFor(signal))),
      onSignal: (signal) => {
        const rule = ruleFor(signal);
        this.#report(`Signal: ${signal.signalType}`);
        if (onSignal) return onSignal(signal, runtime);
        return generateResponse && rule && this.#respond(signal, rule, generateResponse);
      },
      repeatable: !onSignal,
      onAction,
      responseCooldown,
    };
  }

  start(): void {
    this.#runtime.loop.start(this.#responder);
  }

  /** Signals that come from now on wait in the store. */
  stop(): void {
    this.#runtime.loop.stop(this.#responder);
  }

  async #respond(signal: SignalEvent, rule: SignalRule, generate: GenerateResponseFn): Promise<void> {
    await this.#runtime.policy.countModelCall();
    const answer = (await generate(await this.#prompt(signal, rule)))?.trim() ?? "";
    if (isSkip(answer)) return;
    for (const { type, args } of rule.reply?.(signal, answer) ?? this.#decide(signal, rule, answer)) {
      const outcome = await this.#runtime.perform(type, args);
      this.#report(`Action: ${type}, ${outcome.status}. ${"reason" in outcome ? outcome.reason : ""}`.trim());
    }
  }

  async #prompt(signal: SignalEvent, { task, decisions }: SignalRule): Promise<string> {
    const { room, signalType, senderAddress, channelName, projectId, messagePreview = "" } = signal;
    const lines = room ? await this.#runtime.store.history.of(room) : [];
    const fenced = (text: string, label: string): string => wrapUntrusted(sanitizeForPrompt(text, MAX_LINE), label);
    const form = { decision: [...Object.keys(decisions ?? {}), "SKIP"].join(" or "), message: "under 500 characters" };
    return [
      UNTRUSTED_CONTENT_INSTRUCTION,
      `You are an agent on Nostr. ${task}`,
      channelName && `Channel: ${fenced(channelName, "name")}`,
      projectId && `Repository: ${fenced(projectId, "address")}`,
      lines.length > 1 && `Recent messages:\n${transcriptOf(lines.slice(0, -1), this.#runtime)}`,
      lines.length > 0
        ? `New message:\n${transcriptOf(lines.slice(-1), this.#runtime)}`
        : `${senderAddress ? `[${senderAddress}]: ` : ""}${fenced(messagePreview, signalType)}`,
      decisions
        ? `Answer with JSON alone, in this form: ${JSON.stringify(form)}`
        : `Write your response, under 500 characters. If you have nothing to add, answer exactly ${SKIP}`,
    ]
      .filter(Boolean)
      .join("\n\n");
  }

  /** The whole answer must be the decision. Words that merely mention one decide nothing. */
  #decide(signal: SignalEvent, { decisions = {} }: SignalRule, answer: string): ActionMessage[] {
    const schema = z.object({ decision: z.enum(["SKIP", ...Object.keys(decisions)]), message: z.string().nullish() });
    try {
      const { decision, message } = schema.parse(JSON.parse(answer.replace(/^```(?:json)?|```$/g, "")));
      const text = message?.trim() ?? "";
      return decisions[decision]?.(signal, isSkip(text) ? "" : text) ?? [];
    } catch {
      this.#runtime.log.warn(`The answer to ${signal.signalType} is not one of the decisions, so nothing was done.`);
      return [];
    }
  }

  #report(text: string): void {
    if (this.#verbose) this.#runtime.log.info(text);
  }
}

function ruleFor({ signalType }: SignalEvent): SignalRule | undefined {
  return SIGNAL_RULES.find(({ type, reply, decisions }) => type === signalType && (reply || decisions));
}
