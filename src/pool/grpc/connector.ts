import type { EventEmitter } from "node:events";
import type { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { ServerWritableStream, sendUnaryData, UntypedServiceImplementation } from "@grpc/grpc-js";
import { freeBuffers } from "../../base/free-buffers.js";
import { readEach, writeEach } from "../../rpc/backpressure.js";
import type { Caller, CallName, ConnectorHandlers } from "../../rpc/connector.js";
import { CONNECTOR_CALLS } from "../../rpc/services.js";
import type { CallGuard, IncomingCall } from "./call-guard.js";

type Call = IncomingCall & EventEmitter;
type Handler = (request: unknown, caller: Caller) => unknown;

/** Carries the calls of `PoolConnector` between gRPC and their handlers. */
export function connectorService(handlers: ConnectorHandlers, guard: CallGuard): UntypedServiceImplementation {
  async function handle(name: CallName, call: Call, request: unknown, signal: AbortSignal): Promise<unknown> {
    const node = await guard.authorize(call, name);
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
 * Throws at its end if the caller has gone, so that no handler takes half an upload for the whole.
 * A message's data lasts until the next message is asked for.
 */
async function* wholeUpload(call: Readable, gone: AbortSignal): AsyncIterable<unknown> {
  for await (const message of readEach<{ data: Buffer }>(call)) {
    yield message;
    freeBuffers(message.data);
  }
  // When a connection drops, grpc-js first reports an ordinary end, and the loss a few ticks later.
  await setImmediate();
  gone.throwIfAborted();
}

function cancellationSignal(call: Call): AbortSignal {
  const gone = new AbortController();
  call.once("cancelled", () => gone.abort());
  return gone.signal;
}
