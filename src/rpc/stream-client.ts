import { type ServiceError, status } from "@grpc/grpc-js";
import { SetupError } from "../base/errors.js";
import type { PoolChannel } from "./channel.js";
import { RpcError } from "./rpc-error.js";
import { JOIN_METHOD } from "./services.js";
import type { Connect } from "./stream.js";

/** Returns a function that opens the job stream to the pool over gRPC. */
export function connectByGrpc(channel: PoolChannel): Connect {
  return (receiver) => {
    const client = channel.client();
    const call = client.makeBidiStreamRequest(
      JOIN_METHOD.path,
      JOIN_METHOD.requestSerialize,
      JOIN_METHOD.responseDeserialize,
      channel.metadata(),
    );
    const end = (error?: ServiceError): void => {
      // Reconnect from scratch, since the connection may be half-open or in grpc-js's own back-off. UNIMPLEMENTED only
      // means that this pool has no job stream, so that connection is kept for polling.
      if (error?.code !== status.UNIMPLEMENTED) channel.abandon(client);
      receiver.closed(error && closeReason(error));
    };
    call.on("data", (message) => receiver.receive(message));
    call.on("error", end);
    call.on("status", ({ code }) => code === status.OK && end());
    return { send: (message, sent) => void call.write(message, sent), close: () => call.cancel() };
  };
}

function closeReason({ code, details }: ServiceError): Error {
  if (code === status.UNIMPLEMENTED) return new RpcError("UNIMPLEMENTED", details);
  return code === status.UNAUTHENTICATED || code === status.INVALID_ARGUMENT
    ? new SetupError(details)
    : new Error(details);
}
