import { parentPort, workerData } from "node:worker_threads";
import { parse, Unreadable } from "./parse.js";
import type { Parsed } from "./thread.js";

function refusalOf(error: unknown): Parsed {
  if (error instanceof Unreadable) return { refusal: error.message };
  // The stack has overflowed.
  if (error instanceof RangeError) return { refusal: "It is nested too deeply." };
  throw error;
}

parentPort?.postMessage(await parse(workerData).then((text): Parsed => ({ text }), refusalOf));
