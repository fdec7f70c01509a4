import { type Client, type ServiceError, type StatusObject, status } from "@grpc/grpc-js";
import type { PoolChannel } from "./channel.js";
import type { CallName, RpcOptions } from "./connector.js";
import type { BatchedReplies__Output } from "./generated/openagents/v1/BatchedReplies.js";
import { cancelled, cancelOnAbort, toRpcError } from "./grpc-errors.js";
import { BATCH_METHOD, MAX_BATCHED_CALLS } from "./services.js";

/** A larger request gains nothing from a batch. */
const MAX_REQUEST_BYTES = 64 * 1024;

interface PendingCall {
  name: CallName;
  request: Buffer;
  metadata: RpcOptions["metadata"];
  /** Set once the call is settled. */
  done: boolean;
  settle(outcome?: Buffer | Error): void;
  /** Set once the call is sent. */
  batch?: { cancelIfUnwanted(): void };
}

/** Sends the calls that a node's jobs make in one turn of the event loop as one gRPC call. */
export class CallBatcher {
  readonly #channel: PoolChannel;
  readonly #pending: PendingCall[] = [];
  /** False once the pool has turned out to take no batches. */
  #supported = true;

  constructor(channel: PoolChannel) {
    this.#channel = channel;
  }

  /** Resolves with the encoded response, or with `undefined` if the caller is to make the call alone. */
  async call(name: CallName, request: Buffer, options: RpcOptions): Promise<Buffer | undefined> {
    if (!this.#supported || request.length > MAX_REQUEST_BYTES || options.signal?.aborted) return undefined;
    return new Promise((resolve, reject) => {
      const settle = (outcome?: Buffer | Error): void => {
        pending.done = true;
        stopListening();
        outcome instanceof Error ? reject(outcome) : resolve(outcome);
      };
      const pending: PendingCall = { name, request, metadata: options.metadata, done: false, settle };
      const cancel = (): void => {
        settle(cancelled());
        pending.batch?.cancelIfUnwanted();
      };
      const stopListening = cancelOnAbort({ cancel }, options);
      if (this.#pending.push(pending) === 1) setImmediate(() => this.#flush());
    });
  }

  #flush(): void {
    const calls = this.#pending.splice(0).filter(({ done }) => !done);
    while (calls.length > 1) {
      const batch = calls.splice(0, MAX_BATCHED_CALLS);
      try {
        this.#send(this.#channel.client(), batch);
      } catch (error) {
        for (const { settle } of batch) settle(error as Error);
      }
    }
    calls[0]?.settle();
  }

  #send(client: Client, calls: PendingCall[]): void {
    const { path, requestSerialize, responseDeserialize } = BATCH_METHOD;
    const metadata = this.#channel.metadata();
    const stream = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, { calls }, metadata);
    const batch = { cancelIfUnwanted: () => calls.every(({ done }) => done) && stream.cancel() };
    for (const call of calls) call.batch = batch;
    const failure = (cause: Pick<StatusObject, "code" | "details">): Error | undefined =>
      cause.code === status.UNIMPLEMENTED ? undefined : toRpcError(this.#channel, client, cause);
    stream.on("data", ({ replies }: BatchedReplies__Output) => {
      for (const reply of replies)
        calls[reply.index]?.settle(reply.code === status.OK ? reply.response : failure(reply));
    });
    const settleRest = (cause: Pick<StatusObject, "code" | "details">): void => {
      for (const call of calls) if (!call.done) call.settle(failure(cause));
    };
    stream.on("error", (error: ServiceError) => {
      if (error.code === status.UNIMPLEMENTED) this.#supported = false;
      settleRest(error);
    });
    stream.on("end", () => settleRest({ code: status.UNAVAILABLE, details: "The pool ended the call early." }));
  }
}
