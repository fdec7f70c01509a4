import { type Client, type StatusObject, status } from "@grpc/grpc-js";
import type { PoolChannel } from "./channel.js";
import type { RpcOptions } from "./connector.js";
import { RpcError, type RpcErrorCode } from "./rpc-error.js";

export function cancelled(): RpcError {
  return new RpcError("CANCELLED", "The call was cancelled.");
}

/** Cancels the call when the signal aborts. Returns a function that removes the listener. */
export function cancelOnAbort(call: { cancel(): void }, { signal }: RpcOptions): () => void {
  const cancel = (): void => call.cancel();
  signal?.addEventListener("abort", cancel);
  return () => signal?.removeEventListener("abort", cancel);
}

/** Converts a failed call's status. If the pool is unavailable, the next call uses a new connection. */
export function toRpcError(
  channel: PoolChannel,
  client: Client,
  { code, details }: Pick<StatusObject, "code" | "details">,
): RpcError {
  if (code === status.UNAVAILABLE) channel.abandon(client);
  return new RpcError(status[code] as RpcErrorCode, details);
}
