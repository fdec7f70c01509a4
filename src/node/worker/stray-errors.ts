import type { Cancel } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { redactedError } from "./failure.js";

interface RunningNode {
  log: Logger;
  /** Whether it has been offered an encrypted job. */
  hasSeenEncryptedJob(): boolean;
}

/** The nodes of this process. They share one pair of listeners, since an error cannot be traced to its node. */
const nodes = new Set<RunningNode>();

/**
 * Handles the errors that runners leave behind, outside the promise that `run` returns. Node.js would print each in
 * full and exit. Returns a function that ends this.
 */
export function handleStrayErrors(node: RunningNode): Cancel {
  if (nodes.size === 0) process.on("unhandledRejection", onRejection).on("uncaughtException", onException);
  nodes.add(node);
  return () => {
    nodes.delete(node);
    if (nodes.size === 0) process.off("unhandledRejection", onRejection).off("uncaughtException", onException);
  };
}

function onRejection(error: unknown): void {
  logStray(error, "Nothing handled a rejected promise. Await it or catch it. The node goes on.");
}

/** Unlike a rejection, a throw may have left any code half-way. Only a program with its own listener goes on. */
function onException(error: unknown): void {
  if (process.listenerCount("uncaughtException") > 1) return;
  logStray(error, "Nothing caught a thrown error, so the node exits.");
  process.exit(1);
}

/** The error cannot be traced to its job either, so it is redacted once any job has been encrypted. */
function logStray(error: unknown, message: string): void {
  const all = [...nodes];
  all
    .at(-1)
    ?.log.error({ err: all.some((node) => node.hasSeenEncryptedJob()) ? redactedError(error) : error }, message);
}
