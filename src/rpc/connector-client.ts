import { type Client, type ServiceError, status } from "@grpc/grpc-js";
import type { PoolChannel } from "./channel.js";
import { type CallCode, CallError, type CallOptions, type Connector } from "./connector.js";
import { readEach, writeEach } from "./flow.js";
import { CALLS, type Method } from "./services.js";

/**
 * Ends an upload that must not count. Node ends a stream in the ordinary way just before it cancels it, so a pool would
 * take half a file for the whole. No pool can decode this message, so the call fails there.
 */
const BROKEN_OFF = Buffer.of(0xff);

/** The node's end of `PoolConnector`. A call whose signal aborts fails as CANCELLED. */
export function connectorByGrpc(channel: PoolChannel): Connector {
  const calls = CALLS.map(([name, method]) => {
    const make = method.responseStream ? download : method.requestStream ? upload : ask;
    return [name, (request: never, options: CallOptions = {}) => make(channel, method, request, options)];
  });
  return Object.fromEntries(calls);
}

function ask(channel: PoolChannel, method: Method, request: object, options: CallOptions): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const client = clientFor(channel, options);
    const { path, requestSerialize, responseDeserialize } = method;
    const metadata = channel.metadata(options.metadata);
    const call = client.makeUnaryRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request,
      metadata,
      (error, got) => (error ? reject(failure(channel, client, error)) : resolve(got)),
    );
    call.on("status", cancelOnAbort(call, options));
  });
}

function upload(
  channel: PoolChannel,
  method: Method,
  requests: AsyncIterable<object>,
  options: CallOptions,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const client = clientFor(channel, options);
    const { path, requestSerialize, responseDeserialize } = method;
    const metadata = channel.metadata(options.metadata);
    const serialize = (message: object): Buffer => (message === BROKEN_OFF ? BROKEN_OFF : requestSerialize(message));
    const call = client.makeClientStreamRequest(path, serialize, responseDeserialize, metadata, (error, got) =>
      error ? reject(failure(channel, client, error)) : resolve(got),
    );
    const ended = new AbortController();
    const breakOff = (error: unknown): void => {
      reject(error);
      if (!ended.signal.aborted && !call.writableEnded) call.end(BROKEN_OFF);
      ended.abort();
    };
    call.on("status", cancelOnAbort({ cancel: () => breakOff(cancelled()) }, options));
    call.on("status", () => ended.abort());
    // A write fails only with the call, whose status says why.
    call.on("error", () => {});
    writeEach(call, requests, ended.signal).then(() => ended.signal.aborted || call.end(), breakOff);
  });
}

async function* download(
  channel: PoolChannel,
  method: Method,
  request: object,
  options: CallOptions,
): AsyncIterable<unknown> {
  const client = clientFor(channel, options);
  const { path, requestSerialize, responseDeserialize } = method;
  const metadata = channel.metadata(options.metadata);
  const call = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, metadata);
  call.on("status", cancelOnAbort(call, options));
  // For the error that cancelling raises, after a reader has stopped early.
  call.on("error", () => {});
  try {
    yield* readEach(call);
  } catch (error) {
    throw failure(channel, client, error as ServiceError);
  } finally {
    call.cancel();
  }
}

function clientFor(channel: PoolChannel, { signal }: CallOptions): Client {
  if (signal?.aborted) throw cancelled();
  return channel.client();
}

function cancelled(): CallError {
  return new CallError("CANCELLED", "The call was cancelled.");
}

/** Gives what undoes it. */
function cancelOnAbort(call: { cancel(): void }, { signal }: CallOptions): () => void {
  const cancel = (): void => call.cancel();
  signal?.addEventListener("abort", cancel);
  return () => signal?.removeEventListener("abort", cancel);
}

function failure(channel: PoolChannel, client: Client, { code, details }: ServiceError): CallError {
  if (code === status.UNAVAILABLE) channel.abandon(client);
  return new CallError(status[code] as CallCode, details);
}
