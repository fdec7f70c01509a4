/**
 * Why a call to the pool failed: the name of a gRPC status.
 *
 * @example
 * ```ts
 * import type { RpcErrorCode } from "openagents-node";
 *
 * const isQuotaFull = (code: RpcErrorCode): boolean => code === "RESOURCE_EXHAUSTED";
 * ```
 */
export type RpcErrorCode =
  | "CANCELLED"
  | "UNKNOWN"
  | "INVALID_ARGUMENT"
  | "DEADLINE_EXCEEDED"
  | "NOT_FOUND"
  | "ALREADY_EXISTS"
  | "PERMISSION_DENIED"
  | "RESOURCE_EXHAUSTED"
  | "FAILED_PRECONDITION"
  | "ABORTED"
  | "OUT_OF_RANGE"
  | "UNIMPLEMENTED"
  | "INTERNAL"
  | "UNAVAILABLE"
  | "DATA_LOSS"
  | "UNAUTHENTICATED";

/**
 * A call from a node to its pool failed. Disks, the cache, discovery and event subscriptions throw it.
 *
 * @example
 * ```ts
 * import { type Disk, RpcError } from "openagents-node";
 *
 * async function readNotes(disk: Disk): Promise<string> {
 *   try {
 *     return await disk.readUTF8("/notes.txt");
 *   } catch (error) {
 *     if (error instanceof RpcError && error.code === "NOT_FOUND") return "";
 *     throw error;
 *   }
 * }
 * ```
 */
export class RpcError extends Error {
  override readonly name = "RpcError";
  /** The kind of failure, such as `NOT_FOUND` for a missing file or `RESOURCE_EXHAUSTED` for a full quota. */
  readonly code: RpcErrorCode;

  constructor(code: RpcErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** Whether an error is an `RpcError` with one of these codes. */
export function hasRpcCode(error: unknown, ...codes: RpcErrorCode[]): boolean {
  return error instanceof RpcError && codes.includes(error.code);
}
