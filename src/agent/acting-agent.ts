import { JobError } from "../base/errors.js";
import { defineRunner, type RunnerDefinition } from "../node/runner/define-runner.js";
import type { JobRunner } from "../node/runner/job-runner.js";
import type { AgentRuntime } from "./agent-runtime.js";
import type { ActionOutcome } from "./core/action.js";
import { type AgentDefinition, hasFeedback } from "./engine/model-driver.js";
import { chatTextOf } from "./engine/prompt.js";
import type { SignalConsumer } from "./engine/signal-loop.js";
import { roomOf } from "./nostr/rooms.js";

/** How often the model is asked for one message, while its actions give it something new to read. */
const MAX_STEPS = 4;

const SOCKETS = {
  in: { message: { type: "string", description: "What to ask the agent", required: true } },
  out: { output: { type: "string" } },
} as const;

/** An agent whose model answers messages by choosing among its declared actions. */
export class ActingAgent {
  readonly #runtime: AgentRuntime;
  readonly #definition: AgentDefinition;
  readonly #responder: SignalConsumer;

  /** Takes an `<Agent>`, the plain object that it stands for, or a component that gives one. */
  constructor(runtime: AgentRuntime, definition: AgentDefinition | (() => AgentDefinition)) {
    this.#runtime = runtime;
    this.#definition = typeof definition === "function" ? definition() : definition;
    this.#responder = {
      wants: ({ room }) => room !== undefined,
      onSignal: () => this.#turn(),
      repeatable: true,
      responseCooldown: this.#definition.responseCooldown,
    };
    runtime.mind.adopt(this.#definition);
  }

  start(): void {
    this.#runtime.loop.start(this.#responder);
  }

  /** Signals that come from now on wait in the store. */
  stop(): void {
    this.#runtime.loop.stop(this.#responder);
  }

  /** Has the model choose one action, and runs it. */
  think(hint?: string): Promise<ActionOutcome | undefined> {
    return this.#runtime.mind.think(hint);
  }

  monologue(hint: string): Promise<ActionOutcome | undefined> {
    return this.#runtime.mind.monologue(hint);
  }

  /** The agent for sale. Each job is a stranger's conversation of its own, and what the agent says is the result. */
  asRunner(
    options: Partial<Omit<RunnerDefinition<typeof SOCKETS>, "run" | "sockets">> = {},
  ): JobRunner<typeof SOCKETS> {
    const { name = "Agent", description } = this.#definition;
    this.#runtime.policy.expose();
    const runner = defineRunner({
      name,
      description,
      meta: { tags: ["tool"] },
      ...options,
      sockets: SOCKETS,
      run: async (ctx) => {
        const { store, policy } = this.#runtime;
        const { id, customerPublicKey: requester } = ctx.getJob();
        // A job that is run again starts afresh.
        const room = roomOf.job(crypto.randomUUID());
        await store.history.add(room, { type: "chat", args: { text: ctx.input.message }, sender: requester });
        try {
          await policy.because({ trusted: false, requester, room, id }, () => this.#turn(ctx.signal));
          const said = (await store.history.of(room)).flatMap((line) => (line.sender ? [] : (chatTextOf(line) ?? [])));
          if (said.length === 0) throw new JobError("The agent has no answer to this.");
          return said.join("\n\n");
        } finally {
          await store.history.forget(room);
        }
      },
    });
    // A model costs money, so a request to nobody in particular is left to others.
    runner.canRun = (ctx) => ctx.getJob().addressed;
    return runner;
  }

  async #turn(signal?: AbortSignal): Promise<void> {
    for (let step = 1; step <= MAX_STEPS; step++) {
      if (!hasFeedback(await this.#runtime.mind.think(undefined, signal))) return;
    }
  }
}
