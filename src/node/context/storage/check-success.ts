import { RpcError } from "../../../rpc/rpc-error.js";

/** Our own pool fails a call with its reason, but the protocol also allows a bare no. */
export function checkSuccess({ success }: { success: boolean }, what: string): void {
  if (!success) throw new RpcError("UNKNOWN", `The pool did not ${what}, and gave no reason.`);
}
