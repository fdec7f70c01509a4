import type { Fragment } from "./fragments.js";
import type { Closure__Output } from "./generated/openagents/v1/Closure.js";
import type { Hello__Output } from "./generated/openagents/v1/Hello.js";
import type { KeepAlive__Output } from "./generated/openagents/v1/KeepAlive.js";
import type { NodeMessage__Output } from "./generated/openagents/v1/NodeMessage.js";
import type { Offer__Output } from "./generated/openagents/v1/Offer.js";
import type { PoolMessage__Output } from "./generated/openagents/v1/PoolMessage.js";
import type { Report__Output } from "./generated/openagents/v1/Report.js";
import type { Runner__Output } from "./generated/openagents/v1/Runner.js";
import type { Want__Output } from "./generated/openagents/v1/Want.js";

// The messages of proto/job_stream.proto, with every field filled in. Fragments are joined by the transport.
export type Closure = Closure__Output;
export type Hello = Hello__Output;
export type KeepAlive = KeepAlive__Output;
export type NodeMessage = Omit<NodeMessage__Output, keyof Fragment>;
export type OfferMessage = Offer__Output;
export type PoolMessage = Omit<PoolMessage__Output, keyof Fragment>;
export type ReportMessage = Report__Output;
export type RunnerDescription = Runner__Output;
export type Want = Want__Output;

/** How much of each token `KeepAlive.claims` has. */
export const CLAIM_PREFIX_LENGTH = 8;

/** The sending side of a stream. The transport delivers messages in order, and loses them only when it closes. */
export interface StreamSender<Message> {
  /** `sent` is called once the message has left this process, or has been dropped. */
  send(message: Message, sent?: () => void): void;
  close(error?: Error): void;
}

/** The receiving side of a stream. */
export interface StreamReceiver<Message> {
  receive(message: Message): void;
  /** A `SetupError` means that the peer refused the connection, and an `RpcError` that the peer has no job stream. */
  closed(error?: Error): void;
}

/** Opens a job stream to the pool. A failure to connect is reported through `closed`, never synchronously. */
export type Connect = (receiver: StreamReceiver<PoolMessage>) => StreamSender<NodeMessage>;

export function emptyPoolMessage(): PoolMessage {
  return { pool: "", offers: [], closures: [], credits: [], watchRequests: [], refunds: [] };
}
