import { messageOf, SetupError } from "../../base/errors.js";
import { CallError } from "../../rpc/connector.js";
import type { JobStreamHandlers } from "../../rpc/generated/openagents/v1/JobStream.js";
import type { Sessions } from "../sessions.js";
import type { Gate } from "./gate.js";

/** Carries the job stream between gRPC and the pool's sessions. */
export function jobStreamService(sessions: Sessions, gate: Gate): JobStreamHandlers {
  return {
    async join(call) {
      const fail = (error: unknown): void => void call.emit("error", gate.statusOf(error, "join"));
      const node = await gate.admit(call, "join").catch(fail);
      if (!node || call.cancelled) return;

      const receiver = sessions.accept(node, {
        send: (message) => void call.write(message),
        close: (error) => fail(error instanceof SetupError ? error : new CallError("UNAVAILABLE", messageOf(error))),
      });
      call.on("data", (message) => receiver.receive(message));
      call.on("end", () => call.end());
      call.on("close", () => receiver.closed());
    },
  };
}
