import type { EventEmitter } from "node:events";
import type { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { ServerWritableStream, sendUnaryData, UntypedServiceImplementation } from "@grpc/grpc-js";
import { freeBuffers } from "../../base/free-buffers.js";
import type { Caller, CallName, Handlers } from "../../rpc/connector.js";
import { readEach, writeEach } from "../../rpc/flow.js";
import { CALLS } from "../../rpc/services.js";
import type { Gate, IncomingCall } from "./gate.js";

type Call = IncomingCall & EventEmitter;
type Handler = (request: unknown, caller: Caller) => unknown;

/** Carries the calls of `PoolConnector` between gRPC and their handlers. */
export function connectorService(handlers: Handlers, gate: Gate): UntypedServiceImplementation {
  async function handle(name: CallName, call: Call, request: unknown, signal: AbortSignal): Promise<unknown> {
    const node = await gate.admit(call, name);
    signal.throwIfAborted();
    const handler = handlers[name] as Handler;
    return handler(request, { node, signal, metadata: (key) => call.metadata.get(key)[0]?.toString() });
  }

  const answering =
    (name: CallName, streamed: boolean) =>
    async (call: Call & Readable & { request?: object }, respond: sendUnaryData<unknown>): Promise<void> => {
      const signal = goneSignal(call);
      try {
        respond(null, await handle(name, call, streamed ? wholeUpload(call, signal) : call.request, signal));
      } catch (error) {
        if (!signal.aborted) respond(gate.statusOf(error, name));
      }
    };

  const streaming =
    (name: CallName) =>
    async (call: ServerWritableStream<object, unknown>): Promise<void> => {
      const signal = goneSignal(call);
      try {
        await writeEach(call, (await handle(name, call, call.request, signal)) as AsyncIterable<unknown>, signal);
        call.end();
      } catch (error) {
        if (!signal.aborted) call.emit("error", gate.statusOf(error, name));
      }
    };

  return Object.fromEntries(
    CALLS.map(([name, method]) => [
      name,
      method.responseStream ? streaming(name) : answering(name, method.requestStream),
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

function goneSignal(call: Call): AbortSignal {
  const gone = new AbortController();
  call.once("cancelled", () => gone.abort());
  return gone.signal;
}
