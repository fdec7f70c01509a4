import { JobError, messageOf } from "../base/errors.js";
import { defineRunner, type RunnerDefinition } from "../node/runner/define-runner.js";
import type { JobRunner } from "../node/runner/job-runner.js";
import type { AgentRuntime } from "./agent-runtime.js";
import type { ActionOutcome } from "./core/action.js";
import { roomOf } from "./core/room.js";
import type { AgentDefinition } from "./engine/agent-definition.js";
import { hasFeedback } from "./engine/model-driver.js";
import { chatTextOf } from "./engine/prompt.js";
import type { SignalConsumer } from "./engine/signal-loop.js";
import type { LogEntry } from "./store/action-log.js";

/** How often the model may choose actions for one message. It is asked again whenever one gives it something to read. */
const MAX_STEPS = 4;
const LAST_WORD = "You can take no more actions. Answer now, with what you have bought.";

const SOCKETS = {
  in: { message: { type: "string", description: "What to ask the agent", required: true } },
  out: { output: { type: "string" } },
} as const;

/**
 * An agent whose model answers messages by choosing among its declared actions.
 *
 * @example
 * ```ts
 * import { ActingAgent, Action, AgentRuntime } from "openagents-node/agent";
 *
 * const runtime = new AgentRuntime({ relays: ["wss://relay.example.com"] });
 * await runtime.connect();
 *
 * const time = Action({ type: "time", description: "Read the clock", handler: () => new Date().toISOString() });
 * new ActingAgent(runtime, { name: "Timekeeper", actions: [time] }).start();
 * ```
 */
export class ActingAgent {
  readonly #runtime: Pick<AgentRuntime, "lifecycle" | "causes" | "log">;
  readonly #definition: AgentDefinition;
  readonly #consumer: SignalConsumer;

  /** Takes a definition, an `<Agent>` element, or a component that returns one. Throws a SetupError if it cannot work. */
  constructor(runtime: AgentRuntime, definition: AgentDefinition | (() => AgentDefinition)) {
    this.#runtime = runtime;
    this.#definition = typeof definition === "function" ? definition() : definition;
    this.#consumer = {
      wants: ({ room }) => room !== undefined,
      onSignal: () => this.#respond(),
      onOutcome: () => this.#respond(),
      repeatable: true,
      responseCooldown: this.#definition.responseCooldown,
    };
    runtime.model.define(this.#definition);
  }

  /** Starts answering messages. The runtime must be connected, and have no other agent running. */
  start(): void {
    this.#runtime.lifecycle.startConsumer(this.#consumer);
  }

  /** Stops answering. Signals that arrive from now on wait in the store. */
  stop(): void {
    this.#runtime.lifecycle.stopConsumer(this.#consumer);
  }

  /** Runs the actions that the model chooses. Returns the last outcome that has a result or a reason, if any has. */
  async think(hint?: string): Promise<ActionOutcome | undefined> {
    return this.#runtime.lifecycle.services.driver.think(hint);
  }

  /** Has the model say something, with no actions to choose from. It goes to the current cause's audience. */
  async monologue(hint: string): Promise<ActionOutcome | undefined> {
    return this.#runtime.lifecycle.services.driver.monologue(hint);
  }

  /**
   * Returns a runner that sells the agent's answers, with the options of `defineRunner`. Each job is a separate,
   * untrusted conversation, and what the agent says in it is the result.
   */
  asRunner(
    options: Partial<Omit<RunnerDefinition<typeof SOCKETS>, "run" | "sockets">> = {},
  ): JobRunner<typeof SOCKETS> {
    const { name = "Agent", description } = this.#definition;
    const { causes, lifecycle } = this.#runtime;
    causes.markExposed();
    const runner = defineRunner({
      name,
      description,
      meta: { tags: ["tool"] },
      ...options,
      sockets: SOCKETS,
      run: async (ctx) => {
        const {
          store: { history },
          tasks,
        } = lifecycle.services;
        const { id, customerPublicKey: requester } = ctx.getJob();
        // The room is not named for the job, so that a job that is run again starts with an empty history.
        const room = roomOf.job(crypto.randomUUID());
        await history.add(room, { type: "chat", args: { text: ctx.input.message }, sender: requester });
        try {
          const cause = { trusted: false, requester, room, id, earned: ctx.paid || undefined };
          const responded = causes.during(cause, () => this.#respond(ctx.signal));
          // Makes shutting down wait for the job.
          tasks.spawn(() => responded.catch(() => {}));
          await responded;
          const answers = (await history.of(room)).flatMap((entry) => (entry.sender ? [] : (chatTextOf(entry) ?? [])));
          if (answers.length === 0) throw new JobError("The agent has no answer to this.");
          return answers.join("\n\n");
        } finally {
          await history.forget(room);
        }
      },
    });
    // Model calls cost money, so the agent declines requests that do not name its provider. This runs before
    // the invoice, so nobody pays an agent that is stopping or has no model calls left.
    runner.canRun = (ctx) => ctx.getJob().addressed && lifecycle.isOpen && lifecycle.services.policy.takesPaidJobs();
    return runner;
  }

  async #respond(signal?: AbortSignal): Promise<void> {
    const { lifecycle, log } = this.#runtime;
    const { driver, store, outcomes } = lifecycle.services;
    /** The purchases that the model has said nothing after. */
    let unreported: LogEntry[] = [];
    let hasMoreToRead = true;
    for (let step = 1; hasMoreToRead && step <= MAX_STEPS; step++) {
      const acted = await driver.act(undefined, signal);
      const done = (await Promise.all(acted.map(({ id }) => store.log.list({ id, status: "done" })))).flat();
      if (done.some(({ type }) => type === "chat")) unreported = [];
      unreported.push(...done.filter(({ msats }) => msats));
      hasMoreToRead = acted.some(hasFeedback);
    }
    const lastWord = (): Promise<unknown> =>
      driver.monologue(LAST_WORD, signal).catch((error) => log.warn(`The model failed: ${messageOf(error)}`));
    if (unreported.length > 0) await outcomes.report(unreported, hasMoreToRead ? lastWord : undefined);
  }
}
