import { parentPort, workerData } from "node:worker_threads";
import { parse } from "./parse.js";
import type { Parsed } from "./thread.js";

const parsed: Parsed = await parse(workerData).then(
  (text) => ({ text }),
  // A parser's message can tell only of the document, so the customer may see it.
  (error: Error) => ({ refusal: error instanceof RangeError ? "It is nested too deeply." : error.message }),
);
parentPort?.postMessage(parsed);
