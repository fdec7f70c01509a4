import { hash, randomBytes, scrypt } from "node:crypto";
import { type AtRestCipher, cipherOf, noCipher } from "../../base/at-rest-cipher.js";
import { RpcError } from "../../rpc/rpc-error.js";

const SCHEME = "openagents-disk:";

/**
 * All that it takes to reach a disk. The pool stores hashes of it alone, and a `diskId` is the address itself, so any
 * pool process can serve any call, with no list of open disks.
 */
export class DiskAddress {
  readonly id: string;
  readonly seal: AtRestCipher;
  readonly keyCheck: string;
  readonly #secret: string;
  readonly #key: string;

  static create(password: string): Promise<DiskAddress> {
    return DiskAddress.#unlock(randomBytes(32).toString("hex"), password);
  }

  /** A key that is given goes before the one in the URL. */
  static async fromUrl(text: string, password: string): Promise<DiskAddress> {
    const url = URL.parse(text);
    if (url?.protocol.startsWith("hyperdrive")) {
      throw new RpcError(
        "UNIMPLEMENTED",
        "This pool cannot open a hyperdrive URL: its disks are local to it. Make the disk on this pool.",
      );
    }
    if (url?.protocol !== SCHEME || !/^[0-9a-f]{64}$/.test(url.host)) {
      throw new RpcError("INVALID_ARGUMENT", `A disk's URL is ${SCHEME}// and 64 hexadecimal characters.`);
    }
    return DiskAddress.#unlock(url.host, password || (url.searchParams.get("key") ?? ""));
  }

  static fromDiskId(diskId: string): DiskAddress {
    const [, secret, key = ""] = /^([0-9a-f]{64})([0-9a-f]{64})?$/.exec(diskId) ?? [];
    if (!secret) throw new RpcError("INVALID_ARGUMENT", "The diskId is not one that openDisk gave.");
    return new DiskAddress(secret, key);
  }

  /** The key may be a weak password, and the URL may be in the database, in a job's result. So guessing is made slow. */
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
    this.seal = key ? cipherOf(Buffer.from(key, "hex")) : noCipher;
    this.keyCheck = key && this.seal.hashName("key check");
  }

  get diskId(): string {
    return this.#secret + this.#key;
  }

  url(password: string): string {
    return `${SCHEME}//${this.#secret}${password && `?${new URLSearchParams({ key: password })}`}`;
  }
}
