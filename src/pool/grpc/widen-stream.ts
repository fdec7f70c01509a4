import type { Http2Stream } from "node:http2";
import type { Writable } from "node:stream";
import { WINDOW_BYTES } from "../../rpc/channel.js";

/**
 * Lets a call carry many large jobs in one turn of the event loop, so that they share a commit. By default grpc-js sends
 * one message a turn, and takes 64 KiB a turn. Its server has no option for either.
 */
export function widenStream(call: Pick<Writable, "_write" | "_writev">): void {
  call._writev = (writes, done) => {
    for (const write of writes) call._write(write.chunk, write.encoding, write === writes.at(-1) ? done : () => {});
  };
  const session = (call as { call?: { stream?: Http2Stream } }).call?.stream?.session;
  if (!session || session.destroyed) return;
  session.settings({ initialWindowSize: WINDOW_BYTES });
  session.setLocalWindowSize(WINDOW_BYTES);
}
