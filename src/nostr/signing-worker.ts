import { parentPort, workerData } from "node:worker_threads";
import { wasmSchnorr } from "./schnorr.js";

// The script of a SigningThread's worker. It receives event ids, and replies with their signatures.
const sign = wasmSchnorr.signer(workerData);

parentPort?.on("message", (ids: string[]) => {
  parentPort?.postMessage(ids.map((id) => Buffer.from(sign(Buffer.from(id, "hex"))).toString("hex")));
});
