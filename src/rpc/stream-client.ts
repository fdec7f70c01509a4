import { type ServiceError, status } from "@grpc/grpc-js";
import { SetupError } from "../base/errors.js";
import type { PoolChannel } from "./channel.js";
import { RpcError } from "./rpc-error.js";
import { JOIN_METHOD } from "./services.js";
import type { Connect } from "./stream.js";

/** The node's end of the job stream. */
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
      // The connection could be half-open, or in the middle of its own back-off, unless the pool merely has no stream.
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
