import { status } from "@grpc/grpc-js";
import { messageOf, SetupError } from "../../base/errors.js";
import { secretKey } from "../../base/settings/formats.js";
import { Identity } from "../../nostr/identity.js";
import type { JobStreamHandlers } from "../../rpc/generated/openagents/v1/JobStream.js";
import type { Access } from "../access.js";
import type { Sessions } from "../sessions.js";

/** Carries the job stream between gRPC and the pool's sessions. */
export function jobStreamService(sessions: Sessions, access: Access): JobStreamHandlers {
  return {
    async join(call) {
      const fail = (code: status, details: string): void => void call.emit("error", { code, details });
      const token = secretKey.parse(String(call.metadata.get("authorization")[0]));
      if (!token) return fail(status.UNAUTHENTICATED, `The authorization must be ${secretKey.allowed}.`);
      const node = new Identity(token).pubkey;
      if (!(await access.allows(node, "join"))) return fail(status.UNAUTHENTICATED, `The node ${node} may not join.`);

      const receiver = sessions.accept(node, {
        send: (message) => void call.write(message),
        close: (error) =>
          fail(error instanceof SetupError ? status.INVALID_ARGUMENT : status.UNAVAILABLE, messageOf(error)),
      });
      call.on("data", (message) => receiver.receive(message));
      call.on("end", () => call.end());
      call.on("close", () => receiver.closed());
    },
  };
}
