import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { MINUTE, systemClock } from "../../src/base/clock.js";
import { download, upload } from "../../src/files/blossom.js";
import { digestOf, verified } from "../../src/files/bytes.js";
import { decrypted, encrypted, newFileKey } from "../../src/files/cipher.js";
import { BINARY, type FileLink, formatLink } from "../../src/files/link.js";
import { Identity } from "../../src/nostr/identity.js";

/** Several chunks, so that a fault can strike in the middle of a file. */
const INPUT = randomBytes(600_000);
const TRANSFER = { fetch, clock: systemClock, stallTimeout: MINUTE };

/** The input that the jobs with files share, and the check of their results. */
export class ChaosFiles {
  readonly #server: string;
  readonly #links: string[] = [];

  constructor(server: string) {
    this.#server = server;
  }

  /** Uploads the input in clear and encrypted. */
  async upload() {
    const uploader = new Identity(randomBytes(32));
    for (const key of [undefined, newFileKey()]) {
      const read = () => encrypted(Readable.from([INPUT]), key);
      const file = { ...(await digestOf(read())), type: BINARY, body: read(), sign: (event) => uploader.sign(event) };
      this.#links.push(formatLink({ url: await upload(this.#server, file, TRANSFER), sha256: file.sha256, key }));
    }
  }

  linkFor(isEncrypted: boolean) {
    return this.#links[Number(isEncrypted)] as string;
  }

  /** Returns whether the file can be fetched, starts with the job's text and ends with the input. */
  async isResultOf(text: string, link?: FileLink) {
    if (!link) return false;
    try {
      const bytes = await buffer(
        decrypted(verified((await download(link.url, TRANSFER)).bytes, link.sha256), link.key),
      );
      return bytes.indexOf(`${text} `) === 0 && bytes.subarray(-INPUT.length).equals(INPUT);
    } catch {
      return false;
    }
  }
}
