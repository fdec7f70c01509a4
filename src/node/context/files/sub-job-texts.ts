import type { Clock } from "../../../base/clock.js";
import { JobError, messageOf } from "../../../base/errors.js";
import { retry } from "../../../base/retry.js";
import { DOWNLOAD_ATTEMPTS } from "../../../files/blossom.js";
import { type Bytes, limited, textOf, verified } from "../../../files/bytes.js";
import { decrypted } from "../../../files/cipher.js";
import { type FileLink, parseLink } from "../../../files/link.js";
import type { Connector } from "../../../rpc/connector.js";
import { LINK_LEVEL } from "../../../rpc/metadata.js";
import { retryPoolCall } from "../../pool/retry-pool-call.js";
import type { SubJob, SubJobState } from "../sub-job.js";

/** Returns the link of a provider's result, if the pool has given that in place of a long text. */
export function textLinkOf({ result, logs }: SubJobState): FileLink | undefined {
  const isLink = logs.some(({ id, level }) => level === LINK_LEVEL && id === result?.id);
  return result && isLink ? parseLink(result.content) : undefined;
}

/** Fetches the long texts of one sub-job through the pool, each once. */
export class SubJobTexts {
  readonly #connector: Connector;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  #last?: { id: string; text: string };

  constructor(connector: Connector, clock: Clock, signal: AbortSignal) {
    this.#connector = connector;
    this.#clock = clock;
    this.#signal = signal;
  }

  /** Puts the text in place of each link. Throws a JobError if it cannot be had before the signal aborts. */
  async fill({ id: subJob, results }: SubJob): Promise<void> {
    for (const state of results) {
      const { result, logs } = state;
      const link = textLinkOf(state);
      if (!result || !link) continue;
      if (this.#last?.id !== result.id) this.#last = { id: result.id, text: await this.#fetch(subJob, link) };
      result.content = this.#last.text;
      state.logs = logs.filter(({ id }) => id !== result.id);
    }
  }

  async #fetch(subJob: string, { sha256, key, size = 0 }: FileLink): Promise<string> {
    const signal = this.#signal;
    const connector = this.#connector;
    async function* bytes(): Bytes {
      for await (const { data } of connector.getFile({ subJob, sha256 }, { signal })) yield data;
    }
    const read = (): Promise<string> => textOf(limited(decrypted(verified(bytes(), sha256), key), size, "It"));
    let reason = "The time was up.";
    const when = (error: unknown, failures: number): boolean => {
      if (!signal.aborted) reason = messageOf(error);
      return failures < DOWNLOAD_ATTEMPTS;
    };
    return retry(this.#clock, () => retryPoolCall(read, this.#clock, signal), { when, signal }).catch(() => {
      throw new JobError(`A sub-job has a result, but its text could not be fetched. ${reason}`);
    });
  }
}
