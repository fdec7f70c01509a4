// The program of the keep-alive thread.
import { workerData } from "node:worker_threads";
import { SECOND, sleep, systemClock } from "../../base/clock.js";
import type { PoolChannel } from "../../rpc/channel.js";
import type { KeepAlive } from "../../rpc/stream.js";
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
  const log = await createLogger("error");
  log.error(
    `The event loop has been blocked for over ${stuckAfter / SECOND} s (NODE_STUCK_SECONDS), and past the timeout of ` +
      "every run. The node ends its process, and must be started again.",
  );
  // The log line needs a moment to be written, and `process.exit` would end only this thread.
  await sleep(systemClock, SECOND);
  process.kill(process.pid, "SIGKILL");
  log.error("A container's first process cannot kill itself. Restart the container, and give it an init such as tini.");
  await sleep(systemClock, stuckAfter);
}

async function onBlocked(message: KeepAlive, isStuck: boolean): Promise<void> {
  if (isStuck) await endProcess();
  // Most nodes never block, so gRPC is loaded only now.
  const [{ PoolChannel }, { sendKeepAlive }] = await Promise.all([
    import("../../rpc/channel.js"),
    import("../../rpc/stream-client.js"),
  ]);
  channel ??= new PoolChannel({ ...endpoint, tls });
  await sendKeepAlive(channel, message);
}

await new LoopMonitor(memory).watch(name, systemClock, onBlocked, stuckAfter);
