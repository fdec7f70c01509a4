import { setMaxListeners } from "node:events";
import { setImmediate } from "node:timers/promises";
import { SingleMessage } from "../../rpc/chunks.js";
import type { CallName, ConnectorHandlers } from "../../rpc/connector.js";
import type { _openagents_v1_BatchedCalls_Call__Output as BatchedCall } from "../../rpc/generated/openagents/v1/BatchedCalls.js";
import type { _openagents_v1_BatchedReplies_Reply as BatchedReply } from "../../rpc/generated/openagents/v1/BatchedReplies.js";
import type { CallBatchHandlers } from "../../rpc/generated/openagents/v1/CallBatch.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { BATCHED_CALLS, MAX_BATCHED_CALLS } from "../../rpc/services.js";
import type { CallGuard, IncomingCall } from "./call-guard.js";
import { cancellationSignal, type Handler } from "./connector.js";

/** Serves the calls of a batch with the handlers that serve them alone. */
export function callBatchService(handlers: ConnectorHandlers, guard: CallGuard): CallBatchHandlers {
  async function serve(call: BatchedCall, batch: IncomingCall, signal: AbortSignal): Promise<Buffer> {
    const name = call.name as CallName;
    const method = BATCHED_CALLS.get(name);
    if (!method) throw notBatched();
    const node = await guard.authorize(batch, name);
    signal.throwIfAborted();
    const request = method.requestDeserialize(call.request);
    const caller = { node, signal, metadata: (key: string): string | undefined => call.metadata[key] };
    const response = await (handlers[name] as Handler)(
      method.requestStream ? new SingleMessage(request) : request,
      caller,
    );
    return method.responseSerialize((method.responseStream ? await onlyMessage(response) : response) as object);
  }

  return {
    async run(batch) {
      const { calls } = batch.request;
      if (calls.length > MAX_BATCHED_CALLS) {
        const tooMany = new RpcError("INVALID_ARGUMENT", `A batch may have ${MAX_BATCHED_CALLS} calls.`);
        return void batch.emit("error", guard.statusOf(tooMany, "run"));
      }
      const signal = cancellationSignal(batch);
      setMaxListeners(0, signal);
      const ready: BatchedReply[] = [];
      const answer = async (call: BatchedCall, index: number): Promise<void> => {
        try {
          const response = await serve(call, batch, signal);
          ready.push({ index, response });
        } catch (error) {
          if (signal.aborted) return;
          ready.push({ index, ...guard.statusOf(error, call.name) });
        }
        // The calls that one commit finishes are answered in one message.
        if (ready.length > 1) return;
        await setImmediate();
        batch.write({ replies: ready.splice(0) });
      };
      await Promise.all(calls.map(answer));
      batch.end();
    },
  };
}

/** A longer download must be sent alone, since a batch has no backpressure. */
async function onlyMessage(download: unknown): Promise<unknown> {
  const messages: unknown[] = [];
  for await (const message of download as AsyncIterable<unknown>) if (messages.push(message) > 1) throw notBatched();
  return messages[0];
}

function notBatched(): RpcError {
  return new RpcError("UNIMPLEMENTED", "Make this call alone.");
}
