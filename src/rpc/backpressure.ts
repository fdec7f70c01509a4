import type { Readable, Writable } from "node:stream";

/** Iterates over a call's messages, reading each from the connection only when the consumer asks for it. */
export function readEach<Message>(call: Readable): AsyncIterable<Message> {
  // grpc-js has no option for this. By default it reads 16 messages ahead, and each can be 20 MiB.
  (call as Readable & { _readableState: { highWaterMark: number } })._readableState.highWaterMark = 0;
  return call;
}

/** Writes messages to a call, taking the next only when the last one was flushed. Returns early if `ended` aborts. */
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
