import type { Duplex } from "node:stream";
import { type ClientOptions, WebSocket } from "ws";
import type { AddressGuard } from "../base/address-guard.js";
import type { Dial, RelaySocket, SocketListener } from "./socket.js";

/** A longer message is passed over unread. A stranger's relay is dropped for it. */
const MAX_MESSAGE_BYTES = 4 * 2 ** 20;
/** To drop one of our own relays for a stored event would be to meet that event again on every new connection. */
const MAX_SKIPPED_BYTES = 128 * 2 ** 20;

/** For the operator's own relays, wherever they are. */
export const dialTrusted: Dial = (url, listener) => dial(url, listener, { maxPayload: MAX_SKIPPED_BYTES });

/** For an address that a stranger named. */
export function guardedDial(guard: AddressGuard): Dial {
  return (url, listener) => {
    guard.checkHost(new URL(url).hostname);
    // `ws` hands the options that it does not know to the TCP connection.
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
      // All that is sent in one turn of the event loop leaves in one system call.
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
