import type { MethodDefinition } from "@grpc/proto-loader";
import type { AttemptsDefinition } from "./generated/openagents/v1/Attempts.js";
import type { FilesDefinition } from "./generated/openagents/v1/Files.js";
import type { StepsDefinition } from "./generated/openagents/v1/Steps.js";
import type { PoolConnectorDefinition } from "./generated/PoolConnector.js";

type WithoutIndexSignature<Service> = { [Name in keyof Service as string extends Name ? never : Name]: Service[Name] };
type Calls = WithoutIndexSignature<PoolConnectorDefinition> &
  WithoutIndexSignature<AttemptsDefinition> &
  WithoutIndexSignature<StepsDefinition> &
  WithoutIndexSignature<FilesDefinition>;

/** The name of a call in proto/pool_connector.proto, attempts.proto, steps.proto or files.proto. */
export type CallName = keyof Calls;

type Messages<Name extends CallName> =
  Calls[Name] extends MethodDefinition<infer A, infer B, infer C, infer D>
    ? { request: A; response: B; decodedRequest: C; decodedResponse: D }
    : never;

/** A call's function type: a streamed upload, a streamed download, or one request and one response. */
type CallSignature<Name extends CallName, Request, Response, Context> = Name extends
  | "diskWriteFile"
  | "cacheSet"
  | "putFile"
  ? (requests: AsyncIterable<Request>, context: Context) => Promise<Response>
  : Name extends "diskReadFile" | "cacheGet" | "getFile"
    ? (request: Request, context: Context) => AsyncIterable<Response>
    : (request: Request, context: Context) => Promise<Response>;

/** The node that made a call, as the call's handler sees it. */
export interface Caller {
  /** The node's id: the public key of its token. */
  node: string;
  /** Aborts when the node cancels the call or disconnects. */
  signal: AbortSignal;
  metadata(name: string): string | undefined;
}

/** The pool's implementation of the calls, independent of gRPC. A handler fails by throwing an `RpcError`. */
export type ConnectorHandlers = {
  [Name in CallName]: CallSignature<Name, Messages<Name>["decodedRequest"], Messages<Name>["response"], Caller>;
};

export interface RpcOptions {
  signal?: AbortSignal;
  metadata?: Readonly<Record<string, string>>;
}

/** The node's client for the calls. Each one rejects with an `RpcError`. */
export type Connector = {
  [Name in CallName]: CallSignature<Name, Messages<Name>["request"], Messages<Name>["decodedResponse"], RpcOptions>;
};
