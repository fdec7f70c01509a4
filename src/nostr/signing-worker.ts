import { parentPort, workerData } from "node:worker_threads";
import { wasmSchnorr } from "./schnorr.js";

// The other end of a SigningThread: it is sent event ids, and answers with their signatures.
const sign = wasmSchnorr.signer(workerData);

parentPort?.on("message", (ids: string[]) => {
  parentPort?.postMessage(ids.map((id) => Buffer.from(sign(Buffer.from(id, "hex"))).toString("hex")));
});
