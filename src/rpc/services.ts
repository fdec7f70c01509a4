import { createRequire } from "node:module";
import { type ChannelOptions, loadPackageDefinition, type MethodDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { LIMITS } from "../base/limits.js";
import type { CallName } from "./connector.js";
import type { ProtoGrpcType as AttemptsProto } from "./generated/attempts.js";
import type { ProtoGrpcType as CallBatchProto } from "./generated/call_batch.js";
import type { ProtoGrpcType as FilesProto } from "./generated/files.js";
import type { ProtoGrpcType as JobStreamProto } from "./generated/job_stream.js";
import type { ProtoGrpcType as PoolConnectorProto } from "./generated/pool_connector.js";
import type { ProtoGrpcType as StepsProto } from "./generated/steps.js";

export const protoPath = (name: string): string =>
  createRequire(import.meta.url).resolve(`openagents-node/proto/${name}`);

// These options must match those that the types are generated with, in package.json.
const definition = loadSync(
  ["job_stream.proto", "pool_connector.proto", "attempts.proto", "steps.proto", "files.proto", "call_batch.proto"].map(
    protoPath,
  ),
  {
    longs: Number,
    enums: String,
    defaults: true,
  },
);

const services = loadPackageDefinition(definition) as unknown as JobStreamProto &
  PoolConnectorProto &
  AttemptsProto &
  StepsProto &
  FilesProto &
  CallBatchProto;

export const { JobStream, CallBatch } = services.openagents.v1;
export const { PoolConnector } = services;
const { Steps, Attempts, Files } = services.openagents.v1;

export const { join: JOIN_METHOD, keepAlive: KEEP_ALIVE_METHOD } = JobStream.service;

export const FILE_CALLS = Object.keys(Files.service);

export type ConnectorMethod = MethodDefinition<object, object>;
/** Every call of `PoolConnector`, `Attempts`, `Steps` and `Files`, with its gRPC definition. */
export const CONNECTOR_CALLS = Object.entries({
  ...PoolConnector.service,
  ...Attempts.service,
  ...Steps.service,
  ...Files.service,
}) as [CallName, ConnectorMethod][];

export const BATCH_METHOD = CallBatch.service.run;
export const MAX_BATCHED_CALLS = 128;
/** The calls that many jobs make at once, and that can travel in a batch. */
export const BATCHED_CALLS = new Map(
  CONNECTOR_CALLS.filter(([name]) =>
    /^(cacheSet|cacheGet|findStep|saveStep|sendJobRequest|getJob|describeFiles)$/.test(name),
  ),
);

// Channelz stays on: without it, grpc-js loses track of connections, and `forceShutdown` leaves them open.
export const SERVER_OPTIONS: ChannelOptions = { "grpc.max_receive_message_length": LIMITS.rpcMessageBytes };
