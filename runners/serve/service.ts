import { JobError, type RunnerDefinition, type Sockets } from "openagents-node";

const MIB = 2 ** 20;
/** A text result is held in memory, and a file is not. */
export const MAX_TEXT_BYTES = 16 * MIB;
export const MAX_FILE_BYTES = 256 * MIB;

/** The sockets of a service that declares none. */
export const TEXT_INPUT = { text: { type: "string", required: true } } as const;

/**
 * What every wrapped command or API takes: the options of `defineRunner`, without `run`.
 *
 * @example
 * ```ts
 * import type { ServiceOptions } from "openagents-node/runners";
 *
 * const options: ServiceOptions = { name: "shout", price: 5000, concurrency: 4 };
 * ```
 */
export type ServiceOptions = Omit<RunnerDefinition<Sockets>, "run">;

/** Passes on the chunks of an output, and throws a JobError once they exceed `maxBytes`. */
export async function* upTo(maxBytes: number, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw outputTooLarge(maxBytes);
    yield chunk;
  }
}

export function outputTooLarge(maxBytes: number): JobError {
  return new JobError(`The result is larger than this service's limit of ${maxBytes} bytes.`);
}

/** A text stays as it is, and any other value becomes JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}
