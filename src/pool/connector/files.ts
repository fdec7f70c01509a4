import type { Clock } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { findUploadTargets } from "../../client/upload-inputs.js";
import type { FileDownload } from "../../files/blossom.js";
import { BINARY, type FileLink, mediaType } from "../../files/link.js";
import type { UploadTargets } from "../../nip90/files.js";
import { isHex32 } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { Caller, ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import { currentClaim } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { PoolFiles } from "../files/pool-files.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { Keyring } from "../routing/keyring.js";
import { readProgress } from "../sub-jobs/progress.js";
import { splitUpload } from "./storage.js";

export interface FileHandlerDeps {
  store: Store;
  codec: JobCodec;
  files: PoolFiles;
  keyring: Keyring;
  relays: RelaySet;
  limits: Limits;
  clock: Clock;
}

/** The calls of proto/files.proto. */
export function fileHandlers({
  store,
  codec,
  files,
  keyring,
  relays,
  limits,
  clock,
}: FileHandlerDeps): Pick<ConnectorHandlers, "describeFiles" | "putFile" | "getFile"> {
  async function heldJob(id: string, { node }: Caller): Promise<StoredJob> {
    const job = isHex32(id) ? await store.read((tables) => tables.jobs.find(id)) : undefined;
    if (job && currentClaim(job.record)?.node === node) return job;
    throw new RpcError("FAILED_PRECONDITION", "This node does not hold the job, so it cannot use its files.");
  }

  /** Starts to read a file that a job names, if it is on this pool's servers. */
  async function openInput(id: string, link: FileLink, caller: Caller): Promise<FileDownload | undefined> {
    const { sha256 } = link;
    const { input, param } = codec.decodeRequest(await heldJob(id, caller)).job;
    const values = [...input.map(({ data }) => data), ...param.flatMap(({ value }) => value)];
    return isHex32(sha256) && values.some((value) => value.includes(sha256))
      ? files.open(link, caller.signal)
      : undefined;
  }

  /** Starts to read a result of a sub-job that this node has sent, wherever it is. */
  async function openResult(subJob: string, sha256: string, caller: Caller): Promise<FileDownload | undefined> {
    const link = await store.read(async (tables) => {
      const [request] = isHex32(subJob) ? await tables.outgoingRequests.find([subJob]) : [];
      if (request?.node !== caller.node) return undefined;
      const { workers } = await readProgress(tables, keyring.pool, request, clock.now());
      return workers.map(({ result }) => result?.link).find((one) => one?.sha256 === sha256);
    });
    return link && files.openAnywhere(link, caller.signal);
  }

  async function targetsOf(provider: string, signal: AbortSignal): Promise<UploadTargets> {
    if (!isHex32(provider)) throw new JobError("A provider is a public key of 64 hexadecimal characters.");
    // The node asks again, as it does while the pool is away.
    return findUploadTargets(relays, provider, { signal }).catch((error: unknown) => {
      throw new RpcError("UNAVAILABLE", messageOf(error));
    });
  }

  return {
    async describeFiles({ provider }, { signal }) {
      const own = { servers: files.servers.length, maxEventBytes: files.maxEventBytes };
      const ownProvider = !provider || keyring.withPubkey(provider).pubkey === provider;
      const {
        servers,
        maxBytes = limits.fileBytes,
        restoresTexts,
      } = ownProvider ? files.targets : await targetsOf(provider, signal);
      return {
        ...own,
        ownProvider,
        uploadServers: servers,
        restoresTexts,
        maxFileBytes: Math.min(maxBytes, limits.fileBytes),
      };
    },

    async putFile(requests, caller) {
      const { first, source } = await splitUpload(requests);
      const { sha256, size, uploadTo } = first;
      const { event, record } = await heldJob(first.job, caller);
      const server = uploadTo ? URL.parse(uploadTo)?.origin : files.servers[first.server];
      if (!server || !isHex32(sha256)) throw new JobError("An upload needs a server and a hash.");
      // A message's buffer is freed when the next is read, and a socket may not have sent it by then.
      async function* copies(): AsyncGenerator<Buffer> {
        for await (const data of source) yield Buffer.from(data);
      }
      const file = { sha256, size, type: mediaType(first.type) ?? BINARY, bytes: copies(), signal: caller.signal };
      const customer = record.origin?.account ?? event.pubkey;
      return { url: await (uploadTo ? files.putInput(server, file, customer) : files.putResult(server, file)) };
    },

    async *getFile({ job: id, subJob, url, sha256 }, caller) {
      const file = await (subJob ? openResult(subJob, sha256, caller) : openInput(id, { url, sha256 }, caller));
      if (!file) throw new RpcError("NOT_FOUND", "The job names no such file on this pool's servers.");
      await files.own.keepForJob(sha256);
      yield { type: file.type };
      for await (const data of file.bytes) yield { data };
    },
  };
}
