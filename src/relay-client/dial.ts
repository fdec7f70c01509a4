import type { Duplex } from "node:stream";
import { type ClientOptions, WebSocket } from "ws";
import type { AddressGuard } from "../base/address-guard.js";
import { MIB } from "../base/limits.js";
import type { Dial, RelaySocket, SocketListener } from "./socket.js";

/** A longer message is skipped. If it comes from a stranger's relay, the connection is dropped too. */
const MAX_MESSAGE_BYTES = 4 * MIB;
/**
 * The size at which one of the operator's relays is dropped. It is much higher, because a stored event that drops the
 * connection would be sent again on every new one.
 */
const MAX_SKIPPED_BYTES = 128 * MIB;

/** Dials any address. Use it only for relays that the operator named. */
export const dialTrusted: Dial = (url, listener) => dial(url, listener, { maxPayload: MAX_SKIPPED_BYTES });

/** Returns a dial for addresses that strangers name. It connects only where the guard allows. */
export function guardedDial(guard: AddressGuard): Dial {
  return (url, listener) => {
    guard.checkHost(new URL(url).hostname);
    // `ws` passes options that it does not know, such as `lookup`, on to the TCP connection.
    return dial(url, listener, { maxPayload: MAX_MESSAGE_BYTES, lookup: guard.lookup } as ClientOptions);
  };
}

function dial(url: string, listener: SocketListener, options: ClientOptions): RelaySocket {
  // A `ws+unix:` address has no host that could be checked.
  if (!/^wss?:\/\//i.test(url)) throw new Error("a relay's address must start with ws:// or wss://");
  const socket = new WebSocket(url, {
    ...options,
    perMessageDeflate: false,
    followRedirects: false,
  });
  let stream: Duplex | undefined;
  let failure: Error | undefined;
  socket.on("upgrade", (response) => {
    stream = response.socket;
  });
  socket.on("open", () => listener.open());
  socket.on("message", (data: Buffer) => data.length <= MAX_MESSAGE_BYTES && listener.message(data.toString()));
  socket.on("error", (error) => {
    // A name with several addresses fails with one error for each, and no message of its own.
    failure ??= error instanceof AggregateError ? error.errors[0] : error;
    socket.terminate();
  });
  socket.on("close", (code) => {
    listener.close(failure ?? Object.assign(new Error(`the connection closed with code ${code}`), { code }));
  });
  return {
    send(text) {
      // Corking sends all messages of one turn of the event loop in one system call.
      if (stream?.writableCorked === 0) {
        stream.cork();
        process.nextTick(() => stream?.uncork());
      }
      socket.send(text);
    },
    close() {
      stream?.uncork();
      socket.terminate();
    },
    pause: () => socket.pause(),
    resume: () => socket.resume(),
  };
}
