import { hash, timingSafeEqual } from "node:crypto";
import type { Server, ServerUnaryCall, ServerWritableStream, sendUnaryData } from "@grpc/grpc-js";
import { type Clock, MINUTE } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { ADMIN_SERVICE, BACKUP_SERVICE, type JsonMessage, type JsonService, REFUNDS_SERVICE } from "../../rpc/admin.js";
import { writeEach } from "../../rpc/backpressure.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Database } from "../../store/drivers/database.js";
import type { Pool } from "../pool.js";
import type { CallGuard, IncomingCall } from "./call-guard.js";

/** SQLite's log grows for as long as a snapshot is being read, so a reader may not rest for longer. */
const SNAPSHOT_IDLE_TIMEOUT = MINUTE;

export interface AdminServiceDeps {
  pool: Pool;
  database: Database;
  adminToken: Uint8Array;
  clock: Clock;
}

type Methods = Record<string, (...values: unknown[]) => Promise<unknown>>;

/** The services of proto/admin.proto. The allow-list is for nodes, and has no say here. */
export function addAdminServices(server: Server, guard: CallGuard, deps: AdminServiceDeps): void {
  const { pool, database, clock } = deps;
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

  async function* chunks(giveUp: () => void): AsyncIterable<{ data: Uint8Array }> {
    if (!database.snapshot) {
      throw new SetupError(
        'This pool is on PostgreSQL. Run pg_dump --format=custom --file=pool.dump "$DATABASE_URL", and keep the ' +
          "pool's key with it. pg_restore --dbname=URL pool.dump restores it into an empty database.",
      );
    }
    for await (const data of database.snapshot()) {
      const cancel = clock.after(SNAPSHOT_IDLE_TIMEOUT, giveUp);
      try {
        yield { data };
      } finally {
        cancel();
      }
    }
  }

  async function snapshot(call: ServerWritableStream<JsonMessage, unknown>): Promise<void> {
    const gone = new AbortController();
    call.once("cancelled", () => gone.abort());
    try {
      checkToken(call);
      await writeEach(
        call,
        chunks(() => gone.abort()),
        gone.signal,
      );
      // Half a file must not end as a whole one does.
      gone.signal.throwIfAborted();
      call.end();
    } catch (error) {
      const cause = gone.signal.aborted ? new RpcError("ABORTED", "The backup was read too slowly.") : error;
      if (!call.cancelled) call.emit("error", guard.statusOf(cause, "snapshot"));
    }
  }

  add(ADMIN_SERVICE, pool.admin);
  add(REFUNDS_SERVICE, pool.refunds);
  server.addService(BACKUP_SERVICE, { snapshot });
}
