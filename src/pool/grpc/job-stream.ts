import { type Clock, repeat } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { JobStreamHandlers } from "../../rpc/generated/openagents/v1/JobStream.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { JOIN_STREAM } from "../allow-list/access.js";
import type { NodeSessions } from "../nodes/node-sessions.js";
import type { CallGuard } from "./call-guard.js";

/** Adapts the pool's node sessions to the `JobStream` gRPC service. */
export function jobStreamService(sessions: NodeSessions, guard: CallGuard, clock: Clock): JobStreamHandlers {
  return {
    async join(call) {
      const fail = (error: unknown): void => void call.emit("error", guard.statusOf(error, JOIN_STREAM));
      const node = await guard.authorize(call, JOIN_STREAM).catch(fail);
      if (!node || call.cancelled) return;

      const receiver = sessions.accept(node, {
        send: (message) => void call.write(message),
        close: (error) => fail(error instanceof SetupError ? error : new RpcError("UNAVAILABLE", messageOf(error))),
      });
      const ended = new AbortController();
      ended.signal.addEventListener("abort", () => receiver.closed());
      call.on("data", (message) => ended.signal.aborted || receiver.receive(message));
      call.on("end", () => call.end());
      call.on("close", () => ended.abort());

      // Disconnect a node that is removed from the allow-list. If the list cannot be read, the node stays connected: no
      // new request is admitted in that time either.
      await repeat(clock, TIMING.heartbeat, ended.signal, () =>
        guard.authorize(call, JOIN_STREAM).catch((error: RpcError) => {
          if (error.code !== "UNAUTHENTICATED") return;
          fail(error);
          ended.abort();
        }),
      );
    },
  };
}
