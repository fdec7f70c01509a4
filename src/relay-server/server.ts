import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { type WebSocket, WebSocketServer } from "ws";
import { systemClock } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { type RelayLimits, relayInformation } from "./limits.js";
import { MemoryRelay, type MemoryRelayOptions } from "./memory-relay.js";

const HOST = "127.0.0.1";
const INFORMATION_TYPE = "application/nostr+json";
const POLICY_VIOLATION = 1008;
/**
 * A message of up to this many times the limit is still read, so that the refusal can name its id. A larger one ends
 * the connection.
 */
const OVERSIZE_FACTOR = 4;

export interface RunningRelay {
  url: string;
  close(): Promise<void>;
}

/** Serves a relay on loopback. Without a port, the system picks one. */
export async function startRelay(options: { port?: number } & Partial<MemoryRelayOptions> = {}): Promise<RunningRelay> {
  const { port = 0, clock = systemClock, verify, limits } = options;
  const relay = new MemoryRelay({ clock, verify, limits });
  const { connections, messageBytes } = relay.limits;
  const webSockets: WebSocketServer = new WebSocketServer({
    noServer: true,
    maxPayload: messageBytes * OVERSIZE_FACTOR,
    verifyClient: (_, decide) =>
      decide(webSockets.clients.size < connections, 503, `rate-limited: this relay takes ${connections} connections`),
  });
  const server = createServer((request, response) => describe(relay.limits, request, response));
  server.on("upgrade", (request, socket, head) => {
    webSockets.handleUpgrade(request, socket, head, (webSocket) => serve(relay, webSocket, request.socket));
  });

  try {
    await once(server.listen(port, HOST), "listening");
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new SetupError(`The relay cannot listen on port ${port}: ${cause}. Choose another port.`);
  }
  return {
    url: `ws://${HOST}:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
        for (const webSocket of webSockets.clients) webSocket.terminate();
      }),
  };
}

function serve(relay: MemoryRelay, webSocket: WebSocket, socket: Socket): void {
  const connection = relay.connect((text) => {
    if (webSocket.bufferedAmount > relay.limits.sendBufferBytes) {
      connection.close();
      webSocket.close(POLICY_VIOLATION, "rate-limited: events arrive faster than you read them");
      return;
    }
    // Cork the socket, so that everything sent in one tick leaves in one system call.
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    webSocket.send(text);
  });
  webSocket.on("message", (data) => connection.receive(data.toString()));
  webSocket.on("error", connection.close);
  webSocket.on("close", connection.close);
}

function describe(limits: RelayLimits, request: IncomingMessage, response: ServerResponse): void {
  const wantsInformation = request.headers.accept?.includes(INFORMATION_TYPE);
  response.writeHead(200, {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Allow-Methods": "GET",
    "Content-Type": wantsInformation ? INFORMATION_TYPE : "text/plain",
  });
  response.end(
    wantsInformation ? JSON.stringify(relayInformation(limits)) : "This is a Nostr relay. Use a Nostr client.\n",
  );
}
