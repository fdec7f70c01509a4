// This is apart from logger.ts so that a browser bundle, which imports that file, has no pino in it.

import type { Logger, LogLevel } from "./logger.js";

/** Logs to stderr: JSON lines, or readable ones on a terminal. */
export async function createLogger(level: LogLevel): Promise<Logger> {
  const { pino } = await import("pino");
  // A line that cannot be written, as on a full disk, is dropped. Without a listener, the error would end the process.
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  const pretty = process.stderr.isTTY ? await import("pino-pretty") : undefined;
  const destination = pretty?.build({ destination: process.stderr, singleLine: true }) ?? process.stderr;
  return pino<never>({ level, base: null }, destination);
}
