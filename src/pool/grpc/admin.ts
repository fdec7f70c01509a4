import { hash, timingSafeEqual } from "node:crypto";
import type { Server, ServerUnaryCall, ServerWritableStream, sendUnaryData } from "@grpc/grpc-js";
import { type Clock, MINUTE } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { ADMIN_SERVICE, BACKUP_SERVICE, type JsonMessage, type JsonService, REFUNDS_SERVICE } from "../../rpc/admin.js";
import { writeEach } from "../../rpc/backpressure.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Database } from "../../store/drivers/database.js";
import type { Admin } from "../admin/admin.js";
import type { Refunds } from "../payments/refunds.js";
import type { CallGuard, IncomingCall } from "./call-guard.js";

/**
 * SQLite's write-ahead log grows for as long as a snapshot is open, so a reader that pauses longer than this is cut
 * off.
 */
const SNAPSHOT_IDLE_TIMEOUT = MINUTE;

export interface AdminServiceDeps {
  admin: Admin;
  refunds: Refunds;
  database: Database;
  adminToken: Uint8Array;
  clock: Clock;
}

type Methods = Record<string, (...values: unknown[]) => Promise<unknown>>;

/** Adds the services of proto/admin.proto. They require the admin token; the allow-list applies only to nodes. */
export function addAdminServices(server: Server, guard: CallGuard, deps: AdminServiceDeps): void {
  const { admin, refunds, database, clock } = deps;
  const digest = (token: string): Buffer => hash("sha256", token, "buffer");
  const expected = digest(Buffer.from(deps.adminToken).toString("hex"));

  function checkToken({ metadata }: IncomingCall): void {
    if (timingSafeEqual(digest(String(metadata.get("authorization")[0])), expected)) return;
    throw new RpcError(
      "UNAUTHENTICATED",
      "The pool refused the token. Set POOL_ADMIN_TOKEN as the pool has it, or to what admin.key in its DATA_DIR holds.",
    );
  }

  function add(service: JsonService, target: object): void {
    const handler =
      (name: string) =>
      async (call: ServerUnaryCall<JsonMessage, JsonMessage>, respond: sendUnaryData<JsonMessage>) => {
        try {
          checkToken(call);
          const result = await (target as Methods)[name]?.(...JSON.parse(call.request.json));
          respond(null, { json: JSON.stringify(result) ?? "" });
        } catch (error) {
          respond(guard.statusOf(error, name));
        }
      };
    server.addService(service, Object.fromEntries(Object.keys(service).map((name) => [name, handler(name)])));
  }

  async function* chunks(onIdle: () => void): AsyncIterable<{ data: Uint8Array }> {
    if (!database.snapshot) {
      throw new SetupError(
        'This pool is on PostgreSQL. Run pg_dump --format=custom --file=pool.dump "$DATABASE_URL", and keep the ' +
          "pool's key with it. pg_restore --dbname=URL pool.dump restores it into an empty database.",
      );
    }
    for await (const data of database.snapshot()) {
      const cancel = clock.after(SNAPSHOT_IDLE_TIMEOUT, onIdle);
      try {
        yield { data };
      } finally {
        cancel();
      }
    }
  }

  async function snapshot(call: ServerWritableStream<JsonMessage, unknown>): Promise<void> {
    const stopped = new AbortController();
    call.once("cancelled", () => stopped.abort());
    try {
      checkToken(call);
      await writeEach(
        call,
        chunks(() => stopped.abort()),
        stopped.signal,
      );
      // An incomplete snapshot must end with an error, not like a complete one.
      stopped.signal.throwIfAborted();
      call.end();
    } catch (error) {
      const cause = stopped.signal.aborted ? new RpcError("ABORTED", "The backup was read too slowly.") : error;
      if (!call.cancelled) call.emit("error", guard.statusOf(cause, "snapshot"));
    }
  }

  add(ADMIN_SERVICE, admin);
  add(REFUNDS_SERVICE, refunds);
  server.addService(BACKUP_SERVICE, { snapshot });
}
