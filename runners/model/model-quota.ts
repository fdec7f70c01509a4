import {
  type Job,
  JobError,
  type ModelSettings,
  modelSettings,
  type OpenAgentsNode,
  SetupError,
} from "openagents-node";
import { takeFromDailyCap } from "./daily-cap.js";

/**
 * Limits how much customers may use the operator's model. One daily cap covers all customers and runners, since anyone
 * can make new keys to get around a limit per customer.
 */
export class ModelQuota {
  readonly settings: ModelSettings;
  readonly #folder: string;

  /** Throws a SetupError unless a chat model is set. */
  static forChat(node: OpenAgentsNode, runner: string): ModelQuota {
    const settings = modelSettings(node.getEnvironment());
    if (settings?.names.length) return new ModelQuota(node, settings);
    throw new SetupError(`${runner} needs MODEL_URL and MODEL_NAME, such as http://127.0.0.1:11434/v1 and llama3.2.`);
  }

  constructor(node: OpenAgentsNode, settings: ModelSettings) {
    this.settings = settings;
    this.#folder = node.getDataPath("model-jobs");
  }

  /** Returns whether to take a job. One that names no provider is taken only if MODEL_ANSWER_ANYONE is set. */
  admits(job: Job): boolean {
    return job.addressed || this.settings.answerAnyone;
  }

  /** Throws a JobError if the texts together are longer than MODEL_MAX_INPUT. */
  checkInput(texts: readonly string[]): void {
    const length = texts.reduce((sum, text) => sum + text.length, 0);
    if (length <= this.settings.maxInput) return;
    throw new JobError(`The input has ${length} characters; this provider's limit is ${this.settings.maxInput}.`);
  }

  /**
   * Counts one job against the daily cap, or throws a JobError. Call it after validation, so that a bad request uses up
   * nothing.
   */
  spend(): void {
    if (takeFromDailyCap(this.#folder, this.settings.jobsPerDay, Date.now())) return;
    throw new JobError("This provider has reached its daily cap. Try again after 00:00 UTC.");
  }
}
