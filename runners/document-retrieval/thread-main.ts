// The entry point of the worker thread that `parseInThread` starts.
import { parentPort, workerData } from "node:worker_threads";
import { parseDocument, UnreadableDocumentError } from "./parse.js";
import type { ParseReply } from "./thread.js";

function refusalOf(error: unknown): ParseReply {
  if (error instanceof UnreadableDocumentError) return { refusal: error.message };
  // A RangeError here is a stack overflow in the parser.
  if (error instanceof RangeError) return { refusal: "It is nested too deeply." };
  throw error;
}

parentPort?.postMessage(await parseDocument(workerData).then((text): ParseReply => ({ text }), refusalOf));
