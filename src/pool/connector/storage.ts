import { LIMITS } from "../../base/limits.js";
import type { Parts } from "../../rpc/chunks.js";
import { CallError, type Handlers } from "../../rpc/connector.js";
import { DiskAddress } from "../storage/disk-address.js";
import { filePath, folderPath } from "../storage/path.js";
import { type Entry, NEVER, type Shelf } from "../storage/shelves.js";
import type { Storage } from "../storage/storage.js";

/** What one answer may hold, with room left for its framing. */
const ANSWER_BYTES = LIMITS.rpcMessageBytes - 1024;
/** What a text adds to a list in a message, besides its own bytes. */
const ITEM_BYTES = 3;
const DONE = { success: true };

type StorageCall = Extract<keyof Handlers, `cache${string}` | `disk${string}` | `${string}Disk`>;

/** The calls for the cache and for disks. */
export function storageHandlers(storage: Storage): Pick<Handlers, StorageCall> {
  const { shelves } = storage;
  const diskOf = (diskId: string): Promise<Shelf> => storage.disk(DiskAddress.fromDiskId(diskId));
  const findFile = async (file: { diskId: string; path: string }): Promise<Entry | undefined> =>
    shelves.find(await diskOf(file.diskId), filePath(file.path));

  async function writeFile(
    file: { diskId: string; path: string },
    parts: Parts,
    signal: AbortSignal,
  ): Promise<typeof DONE> {
    const path = filePath(file.path);
    await shelves.put(await diskOf(file.diskId), { key: path, label: path, expiresAt: NEVER, parts, signal });
    return DONE;
  }

  return {
    async cacheSet(requests, { node, signal }) {
      const { first, parts } = await begin(requests);
      const { key, version = 0, expireAt } = first;
      const expiresAt = Math.min(expireAt || NEVER, NEVER);
      await shelves.put(storage.cacheOf(node), { key, label: String(version), expiresAt, parts, signal });
      return DONE;
    },

    async *cacheGet({ key, lastVersion }, { node }) {
      const entry = await shelves.find(storage.cacheOf(node), key);
      yield* messagesOf(!lastVersion || entry?.label === String(lastVersion) ? entry : undefined);
    },

    async createDisk({ encryptionKey = "", includeEncryptionKeyInUrl }, { node }) {
      const address = await DiskAddress.create(encryptionKey);
      await storage.createDisk(node, address);
      return { url: address.url(includeEncryptionKeyInUrl ? encryptionKey : "") };
    },

    async openDisk({ url, encryptionKey = "" }) {
      const address = await DiskAddress.fromUrl(url, encryptionKey);
      const { version } = await storage.disk(address);
      return { ...DONE, diskId: address.diskId, version };
    },

    async closeDisk({ diskId }) {
      await diskOf(diskId);
      return DONE;
    },

    async diskDeleteFile({ diskId, path }) {
      await shelves.delete(await diskOf(diskId), filePath(path));
      return DONE;
    },

    async diskListFiles({ diskId, path }) {
      const prefix = `${folderPath(path)}/`;
      const files: string[] = [];
      let bytes = 0;
      for await (const file of shelves.labels(await diskOf(diskId))) {
        if (!`${file}/`.startsWith(prefix)) continue;
        bytes += Buffer.byteLength(file) + ITEM_BYTES;
        if (bytes > ANSWER_BYTES) throw tooLong("list", "List a folder further down.");
        files.push(file);
      }
      return { files: files.sort() };
    },

    async *diskReadFile(request) {
      yield* messagesOf(await findFile(request));
    },

    async diskReadSmallFile(request) {
      const entry = await findFile(request);
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of entry?.chunks ?? []) {
        bytes += chunk.length;
        if (bytes > ANSWER_BYTES) throw tooLong("file", "Read it with diskReadFile.");
        chunks.push(chunk);
      }
      return { exists: entry !== undefined, data: Buffer.concat(chunks) };
    },

    async diskWriteFile(requests, { signal }) {
      const { first, parts } = await begin(requests);
      return writeFile(first, parts, signal);
    },

    diskWriteSmallFile: (request, { signal }) => writeFile(request, [request.data], signal),
  };
}

/** The first message of a write says where it goes. Of the others, only the data counts. */
async function begin<Message extends { data: Buffer }>(
  messages: AsyncIterable<Message>,
): Promise<{ first: Omit<Message, "data">; parts: Parts }> {
  const iterator = messages[Symbol.asyncIterator]();
  let next = await iterator.next();
  if (next.done) throw new CallError("INVALID_ARGUMENT", "A write needs one message at least, even if it has no data.");
  // Its data may have 20 MiB, which must not stay in memory until the write ends.
  const { data: _data, ...first } = next.value;
  async function* parts(): AsyncGenerator<Buffer> {
    for (; !next.done; next = await iterator.next()) yield next.value.data;
  }
  return { first, parts: parts() };
}

async function* messagesOf(entry: Entry | undefined): AsyncGenerator<{ exists: boolean; data: Buffer }> {
  if (!entry) yield { exists: false, data: Buffer.alloc(0) };
  for await (const data of entry?.chunks ?? []) yield { exists: true, data };
}

function tooLong(what: string, advice: string): CallError {
  return new CallError("RESOURCE_EXHAUSTED", `The ${what} does not fit a message of ${ANSWER_BYTES} bytes. ${advice}`);
}
