import type { Client, ServiceError } from "@grpc/grpc-js";
import { readEach, writeEach } from "./backpressure.js";
import { CallBatcher } from "./call-batcher.js";
import type { PoolChannel } from "./channel.js";
import { SingleMessage } from "./chunks.js";
import type { Connector, RpcOptions } from "./connector.js";
import { cancelled, cancelOnAbort, toRpcError } from "./grpc-errors.js";
import { BATCHED_CALLS, CONNECTOR_CALLS, type ConnectorMethod } from "./services.js";

/**
 * The last message of an upload that must be discarded. Node.js ends a stream normally just before it cancels it, so a
 * pool could mistake half a file for the whole. No pool can decode these bytes, so the call fails there instead.
 */
const ABORT_MARKER = Buffer.of(0xff);

/** Creates the node's gRPC client for `PoolConnector`. A call whose signal aborts fails with CANCELLED. */
export function connectorByGrpc(channel: PoolChannel): Connector {
  const batcher = new CallBatcher(channel);
  const calls = CONNECTOR_CALLS.map(([name, method]) => {
    const make = method.responseStream ? download : method.requestStream ? upload : unary;
    const inBatch: InBatch = async (request, options) => {
      const response = await batcher.call(name, method.requestSerialize(request), options);
      return response && method.responseDeserialize(response);
    };
    const route = { channel, method, inBatch: BATCHED_CALLS.has(name) ? inBatch : undefined };
    return [name, (request: never, options: RpcOptions = {}) => make(route, request, options)];
  });
  return Object.fromEntries(calls);
}

/** Makes a call in a batch. Resolves with `undefined` if it must be made alone. */
type InBatch = (request: object, options: RpcOptions) => Promise<object | undefined>;

interface Route {
  channel: PoolChannel;
  method: ConnectorMethod;
  inBatch?: InBatch;
}

async function unary({ channel, method, inBatch }: Route, request: object, options: RpcOptions): Promise<unknown> {
  const batched = inBatch && (await inBatch(request, options));
  if (batched) return batched;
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
      (error, response) => (error ? reject(toRpcError(channel, client, error)) : resolve(response)),
    );
    call.on("status", cancelOnAbort(call, options));
  });
}

async function upload(
  { channel, method, inBatch }: Route,
  requests: AsyncIterable<object>,
  options: RpcOptions,
): Promise<unknown> {
  const batched = inBatch && requests instanceof SingleMessage && (await inBatch(requests.message, options));
  if (batched) return batched;
  return new Promise((resolve, reject) => {
    const client = clientFor(channel, options);
    const { path, requestSerialize, responseDeserialize } = method;
    const metadata = channel.metadata(options.metadata);
    const serialize = (message: object): Buffer =>
      message === ABORT_MARKER ? ABORT_MARKER : requestSerialize(message);
    const call = client.makeClientStreamRequest(path, serialize, responseDeserialize, metadata, (error, response) =>
      error ? reject(toRpcError(channel, client, error)) : resolve(response),
    );
    const ended = new AbortController();
    const abortUpload = (error: unknown): void => {
      reject(error);
      if (!ended.signal.aborted && !call.writableEnded) call.end(ABORT_MARKER);
      ended.abort();
    };
    call.on("status", cancelOnAbort({ cancel: () => abortUpload(cancelled()) }, options));
    call.on("status", () => ended.abort());
    // A write fails only when the call does, and the call's callback reports the cause.
    call.on("error", () => {});
    writeEach(call, requests, ended.signal).then(() => ended.signal.aborted || call.end(), abortUpload);
  });
}

async function* download(
  { channel, method, inBatch }: Route,
  request: object,
  options: RpcOptions,
): AsyncIterable<unknown> {
  const batched = inBatch && (await inBatch(request, options));
  if (batched) return yield batched;
  const client = clientFor(channel, options);
  const { path, requestSerialize, responseDeserialize } = method;
  const metadata = channel.metadata(options.metadata);
  const call = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, metadata);
  call.on("status", cancelOnAbort(call, options));
  // Ignore the error that `cancel()` raises when the reader stops early.
  call.on("error", () => {});
  try {
    yield* readEach(call);
  } catch (error) {
    throw toRpcError(channel, client, error as ServiceError);
  } finally {
    call.cancel();
  }
}

function clientFor(channel: PoolChannel, { signal }: RpcOptions): Client {
  if (signal?.aborted) throw cancelled();
  return channel.client();
}
