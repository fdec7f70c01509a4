import type { Database } from "../../store/database.js";
import { ClosedError } from "../../store/store.js";

export type Access = Pick<Database, "read" | "transaction">;

/** A handler may outlive its runtime, and libsql aborts the process when a closed database is used. */
export function accessTo(database: Database, closed: AbortSignal): Access {
  const refuse = (): Promise<never> => Promise.reject(new ClosedError("The runtime has been disconnected."));
  return {
    read: (work) => (closed.aborted ? refuse() : database.read(work)),
    transaction: (work) => (closed.aborted ? refuse() : database.transaction(work)),
  };
}
