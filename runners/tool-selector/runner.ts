import {
  Budget,
  type JobContext,
  JobError,
  JobRunner,
  type OfferedAction,
  type OpenAgentsNode,
  RunnerConfig,
  SetupError,
} from "openagents-node";
import { ModelQuota } from "../model/model-quota.js";
import { readTemplate } from "../read-template.js";

const ID = "tool-selector";
const CONCURRENCY = 4;

/**
 * The options of a {@link ToolSelectorRunner}.
 *
 * @example
 * ```ts
 * import { type ToolSelectorOptions, ToolSelectorRunner } from "openagents-node/runners";
 *
 * const options: ToolSelectorOptions = { calls: 2, budget: 10_000 };
 * const runner = new ToolSelectorRunner(options);
 * ```
 */
export interface ToolSelectorOptions {
  /** The public keys, in hexadecimal, of the providers whose tools it may call besides this pool's. */
  providers?: readonly string[];
  /** How many sub-jobs one job may send. The default is 4. */
  calls?: number;
  /** How many millisats one job may pay its tools, from the wallet at NWC. The default is 0. */
  budget?: number;
}

const sockets = {
  in: { query: { title: "Query", description: "A question or a task", type: "string", required: true } },
  out: { output: { title: "Output", description: "The answer, made from the tools' results", type: "string" } },
} as const;

/**
 * The action `tool-selector`: lets the model at MODEL_URL choose among the actions tagged `tool`, runs those as
 * sub-jobs, and answers from their results. By default it uses only this pool's tools, and pays for none.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { DocumentRetrievalRunner, ToolSelectorRunner } from "openagents-node/runners";
 *
 * declare const node: OpenAgentsNode;
 * node.registerRunner(new DocumentRetrievalRunner());
 * node.registerRunner(new ToolSelectorRunner());
 * ```
 */
export class ToolSelectorRunner extends JobRunner<typeof sockets> {
  readonly #providers: readonly string[];
  readonly #calls: number;
  readonly #budget: number;
  #quota!: ModelQuota;

  /** Throws a SetupError if an option is invalid. */
  constructor({ providers = [], calls = 4, budget = 0 }: ToolSelectorOptions = {}) {
    super(
      new RunnerConfig({
        meta: {
          id: ID,
          name: "Tool Selector",
          description: "Answers a question by picking among this provider's tools and calling them",
          tags: ["llm"],
        },
        template: readTemplate(ID),
        sockets,
      }),
    );
    if (!providers.every((key) => /^[0-9a-f]{64}$/i.test(key))) {
      throw new SetupError("tool-selector: each of `providers` must be a public key of 64 hexadecimal characters.");
    }
    if (!Number.isInteger(calls) || calls < 1) {
      throw new SetupError(`tool-selector: \`calls\` must be a whole number from 1 up, not ${calls}.`);
    }
    this.#providers = providers.map((key) => key.toLowerCase());
    this.#calls = calls;
    this.#budget = new Budget(budget).limit;
    this.setRunInParallel(true, CONCURRENCY);
  }

  /** Reads the model settings. Throws a SetupError unless MODEL_URL and MODEL_NAME are set. */
  override init(node: OpenAgentsNode): void {
    this.#quota = ModelQuota.forChat(node, ID);
  }

  /** Declines a request that names no provider, unless MODEL_ANSWER_ANYONE is set. */
  override canRun(ctx: JobContext<typeof sockets>): boolean {
    return this.#quota.admits(ctx.getJob());
  }

  /** Returns the model's answer to the query, after any tool calls. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string> {
    const { query } = ctx.input;
    if (!query.trim()) throw new JobError('Input "query" is empty. Send a question or a task.');
    this.#quota.checkInput([query]);
    const actions = await this.#discover(ctx);
    if (actions.length === 0) throw new JobError("This provider has no tools to pick from now.");
    this.#quota.spend();

    const { runToolLoop } = await import("./tool-loop.js");
    return runToolLoop(ctx, this.#quota.settings, {
      query,
      actions,
      calls: this.#calls,
      budget: new Budget(this.#budget),
    });
  }

  /**
   * Finds the tools of this pool and of the listed providers. No others are used: anyone can announce a tool, and would
   * then receive the customer's text and influence the answer.
   */
  async #discover(ctx: JobContext<typeof sockets>): Promise<OfferedAction[]> {
    const filter = { filterByTags: ["tool"] };
    const [own, others] = await Promise.all([
      ctx.discoverNearbyActions(filter),
      this.#providers.length > 0 ? ctx.discoverActions({ ...filter, filterByPools: [...this.#providers] }) : [],
    ]);
    const trusted = [...own, ...others.filter(({ provider }) => this.#providers.includes(provider))];
    return trusted.filter(({ name, meta }) => name !== ID && meta.id !== ID);
  }
}
