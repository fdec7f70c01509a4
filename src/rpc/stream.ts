import type { Closure__Output } from "./generated/openagents/v1/Closure.js";
import type { Hello__Output } from "./generated/openagents/v1/Hello.js";
import type { NodeMessage__Output } from "./generated/openagents/v1/NodeMessage.js";
import type { Offer__Output } from "./generated/openagents/v1/Offer.js";
import type { PoolMessage__Output } from "./generated/openagents/v1/PoolMessage.js";
import type { Report__Output } from "./generated/openagents/v1/Report.js";
import type { Runner__Output } from "./generated/openagents/v1/Runner.js";
import type { Want__Output } from "./generated/openagents/v1/Want.js";

// The messages of proto/job_stream.proto, with every field filled in.
export type Closure = Closure__Output;
export type Hello = Hello__Output;
export type NodeMessage = NodeMessage__Output;
export type OfferMessage = Offer__Output;
export type PoolMessage = PoolMessage__Output;
export type ReportMessage = Report__Output;
export type RunnerDescription = Runner__Output;
export type Want = Want__Output;

/** One end of a stream, to send on. Whatever carries it delivers in order, and loses messages only by closing. */
export interface StreamSender<Message> {
  /** Calls back once the message has left this process, or never will. */
  send(message: Message, sent?: () => void): void;
  close(error?: Error): void;
}

/** One end of a stream, to be told what arrives. */
export interface StreamReceiver<Message> {
  receive(message: Message): void;
  /** A SetupError says that the other end refused this one, and a CallError that it has no job stream. */
  closed(error?: Error): void;
}

/** How a node reaches its pool. A failure to connect is told as `closed`, never before this returns. */
export type Connect = (receiver: StreamReceiver<PoolMessage>) => StreamSender<NodeMessage>;

export function emptyPoolMessage(): PoolMessage {
  return { pool: "", offers: [], closures: [], credits: [], inquiries: [] };
}
