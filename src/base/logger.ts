export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

interface LogMethod {
  (message: string): void;
  (fields: object, message?: string): void;
}

/**
 * A structured logger. It is a subset of pino's interface, so any pino logger will do.
 *
 * @example
 * ```ts
 * import type { JobContext, Logger } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const log: Logger = ctx.getLogger();
 * log.info({ pages: 3 }, "Downloaded.");
 * ```
 */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Logger;
}

/** Logs to stderr: JSON lines, or readable ones on a terminal. */
export async function createLogger(level: LogLevel): Promise<Logger> {
  const { pino } = await import("pino");
  // A line that cannot be written, as on a full disk, is dropped. Without a listener, the error would end the process.
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  const pretty = process.stderr.isTTY ? await import("pino-pretty") : undefined;
  const destination = pretty?.build({ destination: process.stderr, singleLine: true }) ?? process.stderr;
  return pino<never>({ level, base: null }, destination);
}

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => silentLogger };
