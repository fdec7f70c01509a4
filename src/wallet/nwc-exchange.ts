import { WebSocket } from "ws";
import { type Cancel, type Clock, SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Fields, fieldsOf } from "../base/json.js";
import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { ENCRYPTION_NAMES, type Nip47Method, nip47Error, notSentError } from "./nip47.js";
import type { NwcChannel } from "./nwc-channel.js";
import type { NwcConnection } from "./nwc-url.js";
import { OutcomeUnknown } from "./wallet.js";

/** A wallet whose clock is this far ahead of ours still takes our requests. */
const CLOCK_SKEW = 120 * SECOND;

export interface Exchange {
  connection: NwcConnection;
  channel: NwcChannel;
  clock: Clock;
  method: Nip47Method;
  params: Fields;
  timeout: number;
  signal: AbortSignal;
}

/**
 * The call behind the SDK's public methods. Those print each failure to the console, even NOT_FOUND, and reject a
 * lookup that leaves out the optional `invoice`. It is private, which is why the SDK's version is pinned.
 */
interface SdkCore {
  executeNip47Request(method: Nip47Method, params: Fields, isValid: () => boolean): Promise<unknown>;
}

/** One request and its reply. Until the request leaves, a failure is a refusal; from then on, only the wallet's is. */
export async function exchange(asked: Exchange): Promise<Fields> {
  const { channel, clock, method, timeout, signal } = asked;
  const ended = new AbortController();
  const cancel = clock.after(timeout, () => ended.abort(`no reply came within ${timeout / SECOND} s`));
  signal.addEventListener("abort", () => ended.abort("the wait was ended"));
  try {
    const givenUp = new Promise<never>((_, reject) =>
      ended.signal.addEventListener("abort", () => reject(ended.signal.reason)),
    );
    const [sdk, scheme] = await Promise.race([
      Promise.all([import("@getalby/sdk/nwc"), channel.open()]),
      givenUp,
    ]).catch((error) => Promise.reject(notSentError(method, messageOf(error))));
    // The SDK complains on the console if Node has no WebSocket, as before version 22.
    (globalThis as { WebSocket?: unknown }).WebSocket ??= WebSocket;
    const { relays: relayUrls, walletPubkey } = asked.connection;
    const client = new sdk.NWCClient({ relayUrls, walletPubkey, secret: "withheld" });
    const core = Object.assign(client, fittings(asked, scheme, ended)) as unknown as SdkCore;
    return await core
      .executeNip47Request(method, asked.params, () => true)
      .then(fieldsOf, (error) => {
        if (error instanceof sdk.Nip47WalletError) throw nip47Error(method, error.code, error.message);
        throw new OutcomeUnknown(
          `The outcome of ${method} is unknown: ${ended.signal.reason ?? "the reply is garbled"}.`,
        );
      });
  } finally {
    cancel();
  }
}

/**
 * What the SDK is given in place of its own keys and sockets. Its sockets cannot be guarded or aborted, and a reply
 * that it cannot decrypt is an unhandled rejection.
 */
function fittings(
  { connection, channel, clock, timeout }: Exchange,
  scheme: EncryptionScheme,
  ended: AbortController,
): object {
  let answer: (event: { content: string }) => void;
  let forget: Cancel | undefined;
  // An empty reply is the one way to make the SDK drop its timer.
  const giveUp = (): void => answer({ content: "" });
  return {
    _encryptionType: ENCRYPTION_NAMES[scheme],
    encrypt: (peer: string, text: string) => connection.identity.encrypt(peer, text, scheme),
    decrypt: (_: string, alreadyDecrypted: string) => alreadyDecrypted,
    signEvent(draft: EventTemplate): NostrEvent {
      const expiration = ["expiration", String(toSeconds(clock.now() + timeout + CLOCK_SKEW))];
      return connection.identity.sign({
        ...draft,
        created_at: toSeconds(clock.now()),
        tags: [...draft.tags, expiration],
      });
    },
    pool: {
      ensureRelay() {},
      subscribe(_relays: string[], _filter: object, { onevent }: { onevent: typeof answer }) {
        answer = onevent;
        return { close: () => forget?.() };
      },
      publish(_relays: string[], request: NostrEvent): Promise<void>[] {
        ended.signal.addEventListener("abort", giveUp);
        if (ended.signal.aborted) giveUp();
        else {
          forget = channel.send(
            request,
            // The SDK would take an empty result beside an error for a success.
            ({ result, error }) => answer({ content: JSON.stringify(fieldsOf(error).code ? { error } : { result }) }),
            (reason) => ended.abort(`no relay acknowledged the request (${reason})`),
          );
        }
        return [Promise.resolve()];
      },
    },
  };
}
