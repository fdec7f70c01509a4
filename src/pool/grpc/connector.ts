import type { EventEmitter } from "node:events";
import type { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { ServerWritableStream, sendUnaryData, UntypedServiceImplementation } from "@grpc/grpc-js";
import { freeBuffers } from "../../base/free-buffers.js";
import { readEach, writeEach } from "../../rpc/backpressure.js";
import type { Caller, CallName, ConnectorHandlers } from "../../rpc/connector.js";
import { CONNECTOR_CALLS, FILE_CALLS } from "../../rpc/services.js";
import { JOIN_STREAM } from "../allow-list/access.js";
import type { CallGuard, IncomingCall } from "./call-guard.js";

type Call = IncomingCall & EventEmitter;
export type Handler = (request: unknown, caller: Caller) => unknown;

/** Adapts the `PoolConnector` handlers to a gRPC service. */
export function connectorService(handlers: ConnectorHandlers, guard: CallGuard): UntypedServiceImplementation {
  async function handle(name: CallName, call: Call, request: unknown, signal: AbortSignal): Promise<unknown> {
    // The allow-list has no names for the file calls: a node that may join may make them.
    const node = await guard.authorize(call, FILE_CALLS.includes(name) ? JOIN_STREAM : name);
    signal.throwIfAborted();
    const handler = handlers[name] as Handler;
    return handler(request, { node, signal, metadata: (key) => call.metadata.get(key)[0]?.toString() });
  }

  const singleResponse =
    (name: CallName, streamed: boolean) =>
    async (call: Call & Readable & { request?: object }, respond: sendUnaryData<unknown>): Promise<void> => {
      const signal = cancellationSignal(call);
      try {
        respond(null, await handle(name, call, streamed ? wholeUpload(call, signal) : call.request, signal));
      } catch (error) {
        if (!signal.aborted) respond(guard.statusOf(error, name));
      }
    };

  const streamedResponse =
    (name: CallName) =>
    async (call: ServerWritableStream<object, unknown>): Promise<void> => {
      const signal = cancellationSignal(call);
      try {
        await writeEach(call, (await handle(name, call, call.request, signal)) as AsyncIterable<unknown>, signal);
        call.end();
      } catch (error) {
        if (!signal.aborted) call.emit("error", guard.statusOf(error, name));
      }
    };

  return Object.fromEntries(
    CONNECTOR_CALLS.map(([name, method]) => [
      name,
      method.responseStream ? streamedResponse(name) : singleResponse(name, method.requestStream),
    ]),
  ) as UntypedServiceImplementation;
}

/**
 * Yields an upload's messages, and throws at the end if the caller disconnected, so that no handler mistakes half an
 * upload for the whole. Each message's buffer is freed when the next message is requested.
 */
async function* wholeUpload(call: Readable, cancellation: AbortSignal): AsyncIterable<unknown> {
  for await (const message of readEach<{ data: Buffer }>(call)) {
    yield message;
    freeBuffers(message.data);
  }
  // When a connection drops, grpc-js first reports an ordinary end, and the loss a few ticks later.
  await setImmediate();
  cancellation.throwIfAborted();
}

export function cancellationSignal(call: EventEmitter): AbortSignal {
  const cancellation = new AbortController();
  call.once("cancelled", () => cancellation.abort());
  return cancellation.signal;
}
