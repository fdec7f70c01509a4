import { deserialize, serialize } from "node:v8";
import { type Clock, DAY } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { MIB } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import { hasRpcCode } from "../../rpc/rpc-error.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";
import type { NodeServices } from "./node-services.js";

const MAX_STEP_BYTES = 16 * MIB;

export interface JobStepsDeps {
  job: Job;
  /** The token of the run's claim. */
  token: string;
  services: NodeServices;
  signal: AbortSignal;
  clock: Clock;
  log: Logger;
}

/**
 * Runs the steps of one run, and skips those that an earlier run of the job has finished. A foreign pool cannot store
 * steps, so there they go to the node's own cache on that pool, if it has one.
 */
export class JobSteps {
  readonly #deps: JobStepsDeps;
  /** How often each name has been used, so that a step in a loop has a value for each turn. */
  readonly #counts = new Map<string, number>();

  constructor(deps: JobStepsDeps) {
    this.#deps = deps;
  }

  async run<Value>(name: string, work: () => Value | Promise<Value>): Promise<Value> {
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    const key = `${count} ${name}`;
    let data = await this.#find(key);
    if (!data?.length) {
      data = serialize(await work());
      await this.#save(key, data);
    }
    // The first run gets a copy too, so that it sees exactly what a re-run would.
    return deserialize(data);
  }

  #find(name: string): Promise<Buffer | undefined> {
    const { job, token, services, signal } = this.#deps;
    return this.#call(
      async () => (await services.connector.findStep({ job: job.id, token, name }, { signal })).value,
      () => services.storage(job, signal).cacheGet<Buffer>(`step ${job.id} ${name}`, 0, false),
    ).catch((error: unknown) => {
      if (hasRpcCode(error, "UNIMPLEMENTED")) return undefined;
      throw error;
    });
  }

  async #save(name: string, value: Buffer): Promise<void> {
    const { job, token, services, signal, clock, log } = this.#deps;
    if (value.length > MAX_STEP_BYTES) {
      throw new RangeError(
        `A step's value may have ${MAX_STEP_BYTES} bytes. Write it to a disk, and return that disk's URL.`,
      );
    }
    try {
      await this.#call<unknown>(
        () => services.connector.saveStep({ job: job.id, token, name, value }, { signal }),
        () => services.storage(job, signal).cacheSet(`step ${job.id} ${name}`, value, 0, clock.now() + DAY, false),
      );
    } catch (error) {
      // The work is done, so a full quota or a missing cache is no reason to fail the job.
      if (!hasRpcCode(error, "RESOURCE_EXHAUSTED", "UNIMPLEMENTED")) throw error;
      log.warn(`A step was not stored, so a re-run would repeat it. ${messageOf(error)}`);
    }
  }

  #call<Result>(own: () => Promise<Result>, foreign: () => Promise<Result>): Promise<Result> {
    const call = (): Promise<Result> =>
      own().catch((error: unknown) => {
        if (hasRpcCode(error, "UNIMPLEMENTED")) return foreign();
        throw error;
      });
    return retryPoolCall(call, this.#deps.clock, this.#deps.signal);
  }
}
