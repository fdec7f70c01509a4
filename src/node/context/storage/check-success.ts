import { RpcError } from "../../../rpc/rpc-error.js";

/**
 * Throws if the pool answered `success: false`. Our own pool fails a call with a reason instead, but the protocol
 * allows both.
 */
export function checkSuccess({ success }: { success: boolean }, what: string): void {
  if (!success) throw new RpcError("UNKNOWN", `The pool did not ${what}, and gave no reason.`);
}
