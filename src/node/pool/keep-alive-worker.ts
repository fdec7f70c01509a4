// The program of the keep-alive thread.
import { workerData } from "node:worker_threads";
import { SECOND, sleep, systemClock } from "../../base/clock.js";
import type { PoolChannel } from "../../rpc/channel.js";
import type { KeepAliveWorkerData } from "./keep-alive-thread.js";
import { LoopMonitor } from "./loop-monitor.js";

const { endpoint, process: name, memory, stuckAfter }: KeepAliveWorkerData = workerData;

// A Buffer reaches a thread as a plain Uint8Array, and grpc-js insists on Buffers.
const toBuffer = (bytes?: Uint8Array): Buffer | undefined => bytes && Buffer.from(bytes);
const tls = endpoint.tls && {
  ...endpoint.tls,
  ca: toBuffer(endpoint.tls.ca),
  certificate: toBuffer(endpoint.tls.certificate),
  key: toBuffer(endpoint.tls.key),
};

let channel: PoolChannel | undefined;

/** A node that is stuck takes no jobs, pays no refunds and ignores SIGTERM. Only a restart brings those back. */
async function endProcess(): Promise<void> {
  const { createLogger } = await import("../../base/create-logger.js");
  (await createLogger("error")).error(
    `A runner has blocked the event loop for ${stuckAfter / SECOND} s beyond its timeout (NODE_STUCK_SECONDS). ` +
      "The node ends its process, and must be started again.",
  );
  // The log line needs a moment to be written, and `process.exit` would end only this thread.
  await sleep(systemClock, SECOND);
  process.kill(process.pid, "SIGKILL");
}

await new LoopMonitor(memory).watch(name, systemClock, async (message, overdue) => {
  if (overdue >= stuckAfter) await endProcess();
  // Most nodes never block, so gRPC is loaded only now.
  const [{ PoolChannel }, { sendKeepAlive }] = await Promise.all([
    import("../../rpc/channel.js"),
    import("../../rpc/stream-client.js"),
  ]);
  channel ??= new PoolChannel({ ...endpoint, tls });
  await sendKeepAlive(channel, message);
});
