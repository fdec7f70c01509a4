import { Metadata, type ServerDuplexStream } from "@grpc/grpc-js";
import { type Clock, repeat } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { LIMITS, TIMING } from "../../base/limits.js";
import { fragmentJoiner, READS_FRAGMENTS, toFragments } from "../../rpc/fragments.js";
import type { JobStreamHandlers } from "../../rpc/generated/openagents/v1/JobStream.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { JOIN_METHOD, JobStream } from "../../rpc/services.js";
import { JOIN_STREAM } from "../allow-list/access.js";
import type { NodeSessions } from "../nodes/node-sessions.js";
import type { CallGuard } from "./call-guard.js";
import { widenStream } from "./widen-stream.js";

/** The `JobStream` service, with a `join` that writes messages that are encoded already, so that it can split them. */
export const JOB_STREAM_SERVICE = {
  ...JobStream.service,
  join: { ...JOIN_METHOD, responseSerialize: (encoded: Buffer): Buffer => encoded },
};

/** Adapts the pool's node sessions to the `JobStream` gRPC service. */
export function jobStreamService(sessions: NodeSessions, guard: CallGuard, clock: Clock): JobStreamHandlers {
  return {
    keepAlive(call, respond) {
      guard
        .authorize(call, JOIN_STREAM)
        .then((node) => sessions.keepAlive(node, call.request))
        .then(
          () => respond(null, {}),
          (error: unknown) => respond(guard.statusOf(error, "keepAlive")),
        );
    },

    async join(call) {
      const fail = (error: unknown): void => void call.emit("error", guard.statusOf(error, JOIN_STREAM));
      const node = await guard.authorize(call, JOIN_STREAM).catch(fail);
      if (!node || call.cancelled) return;

      widenStream(call);
      const metadata = new Metadata();
      metadata.set(READS_FRAGMENTS, "1");
      call.sendMetadata(metadata);
      const readsFragments = call.metadata.get(READS_FRAGMENTS).length > 0;
      const receiver = sessions.accept(node, {
        send(message) {
          const encoded = JOIN_METHOD.responseSerialize(message);
          const pieces = readsFragments ? toFragments(encoded, JOIN_METHOD.responseSerialize) : [encoded];
          for (const piece of pieces) (call as ServerDuplexStream<unknown, unknown>).write(piece);
        },
        close: (error) => fail(error instanceof SetupError ? error : new RpcError("UNAVAILABLE", messageOf(error))),
      });
      const ended = new AbortController();
      ended.signal.addEventListener("abort", () => receiver.closed());
      const join = fragmentJoiner(JOIN_METHOD.requestDeserialize, LIMITS.rpcMessageBytes);
      call.on("data", (message) => {
        try {
          if (!ended.signal.aborted) receiver.receive(join(message));
        } catch (error) {
          fail(error);
          ended.abort();
        }
      });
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
