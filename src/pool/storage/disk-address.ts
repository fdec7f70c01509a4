import { hash, randomBytes, scrypt } from "node:crypto";
import { type AtRestCipher, cipherOf, noCipher } from "../../base/at-rest-cipher.js";
import { isHex32 } from "../../nostr/event.js";
import { RpcError } from "../../rpc/rpc-error.js";

const SCHEME = "openagents-disk:";

/**
 * A disk's secret and its encryption key, if it has one. The pool stores only hashes of them. The `diskId` that a node
 * sends with each call contains both, so any pool process can serve any call without a list of open disks.
 */
export class DiskAddress {
  /** The disk's id in the database: the hash of its secret. */
  readonly id: string;
  readonly cipher: AtRestCipher;
  /** Stored with the disk, to detect a wrong key. Empty for a disk that is not encrypted. */
  readonly keyCheck: string;
  readonly #secret: string;
  readonly #key: string;

  static create(password: string): Promise<DiskAddress> {
    return DiskAddress.#unlock(randomBytes(32).toString("hex"), password);
  }

  /** Parses a disk's URL. A non-empty `password` takes precedence over the key in the URL. */
  static async fromUrl(text: string, password: string): Promise<DiskAddress> {
    const url = URL.parse(text);
    if (url?.protocol.startsWith("hyperdrive")) {
      throw new RpcError(
        "UNIMPLEMENTED",
        "This pool cannot open a hyperdrive URL: its disks are local to it. Make the disk on this pool.",
      );
    }
    if (url?.protocol !== SCHEME || !isHex32(url.host)) {
      throw new RpcError("INVALID_ARGUMENT", `A disk's URL is ${SCHEME}// and 64 hexadecimal characters.`);
    }
    return DiskAddress.#unlock(url.host, password || (url.searchParams.get("key") ?? ""));
  }

  static fromDiskId(diskId: string): DiskAddress {
    const [, secret, key = ""] = /^([0-9a-f]{64})([0-9a-f]{64})?$/.exec(diskId) ?? [];
    if (!secret) throw new RpcError("INVALID_ARGUMENT", "The diskId is not one that openDisk gave.");
    return new DiskAddress(secret, key);
  }

  /**
   * Derives the encryption key with scrypt, to make guessing slow: the password may be weak, and the disk's URL may be
   * in the database as part of a job's result.
   */
  static async #unlock(secret: string, password: string): Promise<DiskAddress> {
    if (!password) return new DiskAddress(secret, "");
    const key = await new Promise<Buffer>((resolve, reject) =>
      scrypt(password, secret, 32, (error, derived) => (error ? reject(error) : resolve(derived))),
    );
    return new DiskAddress(secret, key.toString("hex"));
  }

  private constructor(secret: string, key: string) {
    this.#secret = secret;
    this.#key = key;
    this.id = hash("sha256", secret);
    this.cipher = key ? cipherOf(Buffer.from(key, "hex")) : noCipher;
    this.keyCheck = key && this.cipher.hashName("key check");
  }

  get diskId(): string {
    return this.#secret + this.#key;
  }

  url(password: string): string {
    return `${SCHEME}//${this.#secret}${password && `?${new URLSearchParams({ key: password })}`}`;
  }
}
