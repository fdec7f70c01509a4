import "./base/settings/load-dot-env.js";

export { AddressGuard, BlockedAddressError } from "./base/address-guard.js";
export { JobError, SetupError } from "./base/errors.js";
/** @internal */
export { limitHeapGrowth } from "./base/heap-growth.js";
export type { Logger } from "./base/logger.js";
export type { Environment } from "./base/settings/environment.js";
export { type ModelSettings, modelSettings } from "./base/settings/model.js";
export type { OfferedAction } from "./client/actions.js";
export type { InputFile, RemoteFile } from "./files/remote-file.js";
export type { JobFilter } from "./nip90/filter.js";
export type { Amount, Job, JobInput, JobParam } from "./nip90/job.js";
export type { RequestDraft } from "./nip90/request-event.js";
/** @internal */
export { memoryDirOf } from "./node/context/files/memory-dir.js";
/** @internal */
export { TempFolder } from "./node/context/files/temp-folder.js";
export { JobContext } from "./node/context/job-context.js";
export type { NodeMeta, RunnerHost } from "./node/context/runner-host.js";
export type { RunnerInfo, RunnerMeta } from "./node/context/runner-info.js";
export type { Disk } from "./node/context/storage/disk.js";
export type { FileWriter } from "./node/context/storage/file-writer.js";
export type { ActionFilter, SubJob, SubJobOptions, SubJobRef, SubJobState } from "./node/context/sub-job.js";
export { OpenAgentsNode, type StartOptions } from "./node/node.js";
export { NodeConfig } from "./node/node-config.js";
export type { SeenEvent } from "./node/pool/seen-event.js";
export type { AnyRunner } from "./node/runner/any-runner.js";
export { defineRunner, type RunnerDefinition } from "./node/runner/define-runner.js";
export { JobRunner } from "./node/runner/job-runner.js";
export { RunnerConfig, type RunnerOptions } from "./node/runner/runner-config.js";
export type { Filter, NostrEvent } from "./nostr/event.js";
export { RpcError, type RpcErrorCode } from "./rpc/rpc-error.js";
export type { InputOf, OutputOf } from "./template/input-of.js";
export { schemaOf } from "./template/schema.js";
export type { SocketSchema, Sockets } from "./template/sockets.js";
export { Budget } from "./wallet/budget.js";
