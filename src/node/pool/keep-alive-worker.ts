// The program of the keep-alive thread.
import { workerData } from "node:worker_threads";
import { systemClock } from "../../base/clock.js";
import type { PoolChannel } from "../../rpc/channel.js";
import type { KeepAliveWorkerData } from "./keep-alive-thread.js";
import { LoopMonitor } from "./loop-monitor.js";

const { endpoint, process, memory }: KeepAliveWorkerData = workerData;

// A Buffer reaches a thread as a plain Uint8Array, and grpc-js insists on Buffers.
const toBuffer = (bytes?: Uint8Array): Buffer | undefined => bytes && Buffer.from(bytes);
const tls = endpoint.tls && {
  ...endpoint.tls,
  ca: toBuffer(endpoint.tls.ca),
  certificate: toBuffer(endpoint.tls.certificate),
  key: toBuffer(endpoint.tls.key),
};

let channel: PoolChannel | undefined;

await new LoopMonitor(memory).watch(process, systemClock, async (message) => {
  // Most nodes never block, so gRPC is loaded only now.
  const [{ PoolChannel }, { sendKeepAlive }] = await Promise.all([
    import("../../rpc/channel.js"),
    import("../../rpc/stream-client.js"),
  ]);
  channel ??= new PoolChannel({ ...endpoint, tls });
  await sendKeepAlive(channel, message);
});
