import type { ChainClient } from "tlock-js";
import { z } from "zod";
import { type Clock, SECOND, sleep } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { retry } from "../base/retry.js";
import { withTimeout } from "../base/timeout.js";

const TIMEOUT = 10 * SECOND;
/** A beacon serves a round a moment after its time, so the first attempts may fail. */
const ATTEMPTS = 7;

const CHAIN = z.looseObject({
  public_key: z.string(),
  hash: z.string(),
  period: z.int().min(1),
  genesis_time: z.int(),
  schemeID: z.literal("bls-unchained-g1-rfc9380"),
});
const ROUND = z.object({ signature: z.hex() });

type Chain = z.output<typeof CHAIN>;

/**
 * A drand randomness beacon, used for time-lock encryption (tlock). A text that is encrypted to a future round can be
 * decrypted by nobody until the beacon signs that round, and then by everybody.
 */
export class Beacon {
  readonly #url: string;
  readonly #clock: Clock;

  constructor(url: string, clock: Clock) {
    this.#url = url.replace(/\/+$/, "");
    this.#clock = clock;
  }

  /** Encrypts a text so that it cannot be read before `until`. */
  async seal(text: string, until: number): Promise<string> {
    const { timelockEncrypt } = await import("tlock-js").catch(notInstalled);
    const chain = await this.#chain();
    // Encryption uses only the `chain` method of the client.
    const client = { chain: () => ({ info: async () => chain }) } as unknown as ChainClient;
    return timelockEncrypt(roundFrom(until, chain), Buffer.from(text), client);
  }

  /**
   * Waits for the round at `until`. Returns a function that decrypts texts sealed to it, and returns undefined for any
   * other text.
   */
  async opener(until: number): Promise<(sealed: string) => Promise<string | undefined>> {
    // Not `timelockDecrypt`: it prints to stdout, and fetches whichever round a ballot names.
    const [{ decryptAge }, { decodeArmor }, { decryptOnG2 }] = await Promise.all([
      import("tlock-js/age/age-encrypt-decrypt.js"),
      import("tlock-js/age/armor.js"),
      import("tlock-js/crypto/ibe.js"),
    ]).catch(notInstalled);
    const key = await this.#signature(until);
    const open = async (sealed: string): Promise<Buffer> =>
      decryptAge(decodeArmor(sealed), async (stanzas) => {
        const body = stanzas[0]?.body ?? new Uint8Array();
        return decryptOnG2(key, { U: body.subarray(0, 96), V: body.subarray(96, 112), W: body.subarray(112) });
      });
    return (sealed) => open(sealed).then(String, () => undefined);
  }

  async #signature(until: number): Promise<Buffer> {
    const chain = await this.#chain();
    const round = roundFrom(until, chain);
    await sleep(this.#clock, (chain.genesis_time + (round - 1) * chain.period) * SECOND - this.#clock.now());
    const fetchRound = async (): Promise<string> => ROUND.parse(await this.#get(`public/${round}`)).signature;
    return Buffer.from(await retry(this.#clock, fetchRound, { when: (_, failures) => failures < ATTEMPTS }), "hex");
  }

  async #chain(): Promise<Chain> {
    const { data } = CHAIN.safeParse(await this.#get("info"));
    if (data) return data;
    throw new SetupError(
      `DRAND_URL must name a drand chain of the scheme ${CHAIN.shape.schemeID.value}, as quicknet is.`,
    );
  }

  async #get(path: string): Promise<unknown> {
    const get = async (signal: AbortSignal): Promise<unknown> => {
      const response = await fetch(`${this.#url}/${path}`, { signal });
      if (!response.ok) throw new Error(`status ${response.status}`);
      return response.json();
    };
    try {
      return await withTimeout(this.#clock, TIMEOUT, get, `no answer within ${TIMEOUT / SECOND} s`);
    } catch (error) {
      throw new SetupError(`The beacon in DRAND_URL did not give /${path} (${messageOf(error)}).`);
    }
  }
}

/** The beacon at the URL in DRAND_URL. Throws if that is not set. */
export function beaconAt(url: string | undefined, clock: Clock): Beacon {
  if (url) return new Beacon(url, clock);
  throw new SetupError("This poll's ballots are sealed. Set DRAND_URL to the drand chain that its voters use.");
}

/** The first round that is not signed before this time. Round 1 is signed at genesis. */
function roundFrom(time: number, { genesis_time, period }: Chain): number {
  return Math.ceil((time / SECOND - genesis_time) / period) + 1;
}

function notInstalled(cause: unknown): never {
  throw new SetupError("Sealed ballots need tlock-js. Run `npm install tlock-js@0.9.0`.", { cause });
}
