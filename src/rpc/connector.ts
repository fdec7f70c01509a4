import type { MethodDefinition } from "@grpc/proto-loader";
import type { AttemptsDefinition } from "./generated/openagents/v1/Attempts.js";
import type { PoolConnectorDefinition } from "./generated/PoolConnector.js";

type WithoutIndexSignature<Service> = { [Name in keyof Service as string extends Name ? never : Name]: Service[Name] };
type Calls = WithoutIndexSignature<PoolConnectorDefinition> & WithoutIndexSignature<AttemptsDefinition>;

/** The calls of proto/pool_connector.proto and proto/attempts.proto. */
export type CallName = keyof Calls;

type Messages<Name extends CallName> =
  Calls[Name] extends MethodDefinition<infer A, infer B, infer C, infer D>
    ? { request: A; response: B; decodedRequest: C; decodedResponse: D }
    : never;

type CallSignature<Name extends CallName, Request, Response, Context> = Name extends "diskWriteFile" | "cacheSet"
  ? (requests: AsyncIterable<Request>, context: Context) => Promise<Response>
  : Name extends "diskReadFile" | "cacheGet"
    ? (request: Request, context: Context) => AsyncIterable<Response>
    : (request: Request, context: Context) => Promise<Response>;

/** Who makes a call. */
export interface Caller {
  /** The public key of its token. */
  node: string;
  /** Aborts when the caller has gone. */
  signal: AbortSignal;
  metadata(name: string): string | undefined;
}

/** The pool's side of the calls, with no gRPC in it. A call fails by throwing a CallError. */
export type ConnectorHandlers = {
  [Name in CallName]: CallSignature<Name, Messages<Name>["decodedRequest"], Messages<Name>["response"], Caller>;
};

export interface RpcOptions {
  signal?: AbortSignal;
  metadata?: Readonly<Record<string, string>>;
}

/** The node's side of the calls. Each fails with a CallError. */
export type Connector = {
  [Name in CallName]: CallSignature<Name, Messages<Name>["request"], Messages<Name>["decodedResponse"], RpcOptions>;
};
export { RpcError } from "./rpc-error.js";
