import type { Readable, Writable } from "node:stream";

/** A call's messages, each taken off the wire only when it is asked for. */
export function readEach<Message>(call: Readable): AsyncIterable<Message> {
  // grpc-js has no option for this. It would read 16 messages ahead, and each may have 20 MiB.
  (call as Readable & { _readableState: { highWaterMark: number } })._readableState.highWaterMark = 0;
  return call;
}

/** Takes each message only when the one before it has left. Stops early when the call has `ended`. */
export async function writeEach(call: Writable, messages: AsyncIterable<unknown>, ended: AbortSignal): Promise<void> {
  for await (const message of messages) {
    if (ended.aborted) return;
    await new Promise<void>((resolve) => {
      const done = (): void => {
        ended.removeEventListener("abort", done);
        resolve();
      };
      ended.addEventListener("abort", done);
      call.write(message, done);
    });
  }
}
