import { credentials, Metadata, type ServiceError, status } from "@grpc/grpc-js";
import { SetupError } from "../base/errors.js";
import { CHANNEL_OPTIONS, JobStream } from "./services.js";
import type { Connect } from "./stream.js";

const REFUSALS = [status.UNAUTHENTICATED, status.INVALID_ARGUMENT];

/** Where a pool is, and how to be let in. */
export interface Endpoint {
  /** Host and port. */
  address: string;
  /** Absent for plain text. With no `ca`, the system's roots are trusted. */
  tls?: { ca?: Buffer; certificate?: Buffer; key?: Buffer };
  token: Uint8Array;
}

export function connectByGrpc({ address, tls, token }: Endpoint): Connect {
  const security = tls ? credentials.createSsl(tls.ca, tls.key, tls.certificate) : credentials.createInsecure();
  const metadata = new Metadata();
  metadata.set("authorization", Buffer.from(token).toString("hex"));

  return (receiver) => {
    // Each attempt has a connection of its own. A shared one could be half-open, or in the middle of its own back-off.
    const client = new JobStream(address, security, {
      ...CHANNEL_OPTIONS,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_retries": 0,
      // A batch of offers is bounded by the slots that the node itself asked to fill.
      "grpc.max_receive_message_length": -1,
    });
    const call = client.join(metadata);
    const end = (error?: ServiceError): void => {
      client.close();
      receiver.closed(error && new (REFUSALS.includes(error.code) ? SetupError : Error)(error.details));
    };
    call.on("data", (message) => receiver.receive(message));
    call.on("error", end);
    call.on("status", ({ code }) => code === status.OK && end());
    return { send: (message, sent) => void call.write(message, sent), close: () => call.cancel() };
  };
}
