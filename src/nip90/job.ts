/**
 * One input of a job, from an `i` tag of its request.
 *
 * @example
 * ```ts
 * import type { JobContext, JobInput } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const urls: JobInput[] = ctx.getJobInputs().filter(({ type }) => type === "url");
 * ```
 */
export interface JobInput {
  /** The value. For an `event` input it is that event's JSON, and for a `job` input it is that job's result. */
  data: string;
  /** `text`, `url`, `event` or `job`. Treat any other type as text. */
  type: string;
  /** The name that the customer gave the input, or an empty string. An input marked `main` comes first. */
  marker: string;
  /** The id that an `event` or `job` input names. */
  ref?: string;
  /** The relay on which, according to the customer, the event with that id can be found. */
  source?: string;
}

/**
 * One parameter of a job, from a `param` tag of its request.
 *
 * @example
 * ```ts
 * import type { JobParam } from "openagents-node";
 *
 * // From the tag ["param", "language", "de"].
 * const param: JobParam = { key: "language", value: ["de"] };
 * ```
 */
export interface JobParam {
  /** The parameter's name. */
  key: string;
  /** The tag's values after the name. Most parameters have one. */
  value: string[];
}

/**
 * An amount of money, such as a bid or a price.
 *
 * @example
 * ```ts
 * import type { Amount } from "openagents-node";
 *
 * const oneSat: Amount = { amount: 1000, currency: "bitcoin", protocol: "lightning" };
 * ```
 */
export interface Amount {
  /** The amount, in millisats for `bitcoin`. */
  amount: number;
  /** The currency. Only `bitcoin` can be paid. */
  currency: string;
  /** How it is paid. Only `lightning` is supported. */
  protocol: string;
}

/**
 * A NIP-90 job request, decrypted and parsed.
 *
 * @example
 * ```ts
 * import type { Job } from "openagents-node";
 *
 * function languageOf(job: Job): string {
 *   return job.param.find(({ key }) => key === "language")?.value[0] ?? "en";
 * }
 * ```
 */
export interface Job {
  /** The id of the request event. */
  id: string;
  /** The kind of the request event, from 5000 to 5999. */
  kind: number;
  /** The `run-on` param, or `generic`. */
  runOn: string;
  /** The `about` tag or the `description` param, or an empty string. */
  description: string;
  /** The public key that signed the request, in hex. */
  customerPublicKey: string;
  /** The public key that signs the job's feedback and result. */
  provider: string;
  /** Whether the request named `provider`. Anyone may answer a request that names no provider. */
  addressed: boolean;
  /** When the request was made, in milliseconds since the Unix epoch, by the customer's clock. */
  timestamp: number;
  /** When the job expires, in milliseconds since the Unix epoch. */
  expiration: number;
  /** The inputs, with any that is marked `main` first. */
  input: JobInput[];
  /** The parameters, in the order of their tags. */
  param: JobParam[];
  /** The `output` tag, or an empty string. */
  outputFormat: string;
  /** The relays on which the customer asks to be answered. */
  relays: string[];
  /** Whether the request was encrypted. If so, its feedback and result are too. */
  encrypted: boolean;
  /** The most that the customer offers to pay. */
  bid?: Amount;
}

/** Whether the pool has to fetch the input before the job can run. */
export function isReference(input: JobInput): input is JobInput & { ref: string } {
  return input.ref !== undefined;
}
