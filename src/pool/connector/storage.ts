import { LRUCache } from "lru-cache";
import { MINUTE } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import type { ByteSource } from "../../rpc/chunks.js";
import type { ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { type BlobContent, type Bucket, NEVER } from "../storage/blob-store.js";
import { DiskAddress } from "../storage/disk-address.js";
import type { NodeStorage } from "../storage/node-storage.js";
import { filePath, folderPath } from "../storage/path.js";

/** The largest payload of one response, leaving room for the message's other fields. */
const RESPONSE_BYTES = LIMITS.rpcMessageBytes - 1024;
/** The protobuf overhead of one path in a list. */
const ITEM_BYTES = 3;
const DONE = { success: true };

type StorageCall = Extract<keyof ConnectorHandlers, `cache${string}` | `disk${string}` | `${string}Disk`>;

/** The calls for the cache and for disks. */
export function storageHandlers(storage: NodeStorage): Pick<ConnectorHandlers, StorageCall> {
  const { blobs } = storage;
  // OpenAgents' SDKs open a disk that they have just made by its URL alone, and cannot pass its key. So the pool keeps
  // the key in memory for that one call. A later call may be for another customer, and must bring the key.
  const unopened = new LRUCache<string, DiskAddress>({ max: 1000, ttl: MINUTE });
  const diskOf = (diskId: string): Promise<Bucket> => storage.disk(DiskAddress.fromDiskId(diskId));
  const findFile = async (file: { diskId: string; path: string }): Promise<BlobContent | undefined> =>
    blobs.find(await diskOf(file.diskId), filePath(file.path));

  async function writeFile(
    file: { diskId: string; path: string },
    source: ByteSource,
    signal: AbortSignal,
  ): Promise<typeof DONE> {
    const path = filePath(file.path);
    await blobs.put(await diskOf(file.diskId), { key: path, label: path, expiresAt: NEVER, source, signal });
    return DONE;
  }

  return {
    async cacheSet(requests, { node, signal }) {
      const { first, source } = await splitUpload(requests);
      const { key, version = 0, expireAt } = first;
      const expiresAt = Math.min(expireAt || NEVER, NEVER);
      await blobs.put(storage.cacheOf(node), { key, label: String(version), expiresAt, source, signal });
      return DONE;
    },

    async *cacheGet({ key, lastVersion }, { node }) {
      const entry = await blobs.find(storage.cacheOf(node), key);
      yield* downloadMessages(!lastVersion || entry?.label === String(lastVersion) ? entry : undefined);
    },

    async createDisk({ encryptionKey = "", includeEncryptionKeyInUrl }, { node }) {
      const address = await DiskAddress.create(encryptionKey);
      await storage.createDisk(node, address);
      const url = address.url(includeEncryptionKeyInUrl ? encryptionKey : "");
      if (encryptionKey) unopened.set(`${node} ${url}`, address);
      return { url };
    },

    async openDisk({ url, encryptionKey = "" }, { node }) {
      const justMade = unopened.get(`${node} ${url}`);
      unopened.delete(`${node} ${url}`);
      const address = justMade && !encryptionKey ? justMade : await DiskAddress.fromUrl(url, encryptionKey);
      const { version } = await storage.disk(address);
      return { ...DONE, diskId: address.diskId, version };
    },

    async closeDisk({ diskId }) {
      await diskOf(diskId);
      return DONE;
    },

    async diskDeleteFile({ diskId, path }) {
      await blobs.delete(await diskOf(diskId), filePath(path));
      return DONE;
    },

    async diskListFiles({ diskId, path }) {
      const prefix = `${folderPath(path)}/`;
      const files: string[] = [];
      let bytes = 0;
      for await (const file of blobs.labels(await diskOf(diskId))) {
        if (!`${file}/`.startsWith(prefix)) continue;
        bytes += Buffer.byteLength(file) + ITEM_BYTES;
        if (bytes > RESPONSE_BYTES) throw tooLong("list", "List a folder further down.");
        files.push(file);
      }
      return { files: files.sort() };
    },

    async *diskReadFile(request) {
      yield* downloadMessages(await findFile(request));
    },

    async diskReadSmallFile(request) {
      const entry = await findFile(request);
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of entry?.chunks ?? []) {
        bytes += chunk.length;
        if (bytes > RESPONSE_BYTES) throw tooLong("file", "Read it with diskReadFile.");
        chunks.push(chunk);
      }
      return { exists: entry !== undefined, data: Buffer.concat(chunks) };
    },

    async diskWriteFile(requests, { signal }) {
      const upload = await splitUploadIfAny(requests);
      // OpenAgents' Python SDK sends no message at all for an empty file, so not even its path is known.
      return upload ? writeFile(upload.first, upload.source, signal) : DONE;
    },

    diskWriteSmallFile: (request, { signal }) => writeFile(request, [request.data], signal),
  };
}

/** Splits an upload into its first message's fields, which name the destination, and the data of all its messages. */
export async function splitUpload<Message extends { data: Buffer }>(
  messages: AsyncIterable<Message>,
): Promise<{ first: Omit<Message, "data">; source: ByteSource }> {
  const upload = await splitUploadIfAny(messages);
  if (upload) return upload;
  throw new RpcError("INVALID_ARGUMENT", "A write needs one message at least, even if it has no data.");
}

async function splitUploadIfAny<Message extends { data: Buffer }>(
  messages: AsyncIterable<Message>,
): Promise<{ first: Omit<Message, "data">; source: ByteSource } | undefined> {
  const iterator = messages[Symbol.asyncIterator]();
  let next = await iterator.next();
  if (next.done) return undefined;
  // Keep only the fields: the data can be 20 MiB, and must not stay in memory until the upload ends.
  const { data: _data, ...first } = next.value;
  async function* source(): AsyncGenerator<Buffer> {
    for (; !next.done; next = await iterator.next()) yield next.value.data;
  }
  return { first, source: source() };
}

async function* downloadMessages(entry: BlobContent | undefined): AsyncGenerator<{ exists: boolean; data: Buffer }> {
  if (!entry) yield { exists: false, data: Buffer.alloc(0) };
  for await (const data of entry?.chunks ?? []) yield { exists: true, data };
}

function tooLong(what: string, advice: string): RpcError {
  return new RpcError("RESOURCE_EXHAUSTED", `The ${what} does not fit a message of ${RESPONSE_BYTES} bytes. ${advice}`);
}
