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

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => silentLogger };
