import { onTestFinished, vi } from "vitest";
import { toSeconds } from "../../src/base/clock.js";
import type { Logger } from "../../src/base/logger.js";
import type { Filter, NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { type Follower, type LinkOptions, RelayLink } from "../../src/relay-client/relay-link.js";
import { FakeClock } from "../support/fake-clock.js";
import { FaultyRelay } from "../support/faulty-relay.js";

export const KIND = 5003;

/** A link and a faulty relay on one fake clock. They are joined in memory, unless the options give another dial. */
export function rig(options: Partial<LinkOptions> = {}) {
  // The back-off's jitter is seeded, so that every run is the same.
  let seed = 1;
  const random = vi.spyOn(Math, "random").mockImplementation(() => {
    seed = (seed * 48_271) % 0x7fffffff;
    return seed / 0x7fffffff;
  });
  onTestFinished(() => random.mockRestore());
  const clock = new FakeClock();
  const relay = new FaultyRelay({ clock, verify: () => true });
  const identity = new Identity(new Uint8Array(32).fill(1));
  const now = toSeconds(clock.now());
  const lines: string[] = [];
  const record = (...parts: unknown[]) => void lines.push(String(parts.at(-1)));
  const log: Logger = { debug() {}, info: record, warn: record, error: record, child: () => log };
  const linkTo = (url: string) => {
    const link = new RelayLink(url, {
      dial: relay.dial,
      clock,
      log,
      sign: (draft) => identity.sign(draft),
      ...options,
    });
    onTestFinished(() => link.close());
    return link;
  };
  const link = linkTo(relay.url);
  let count = 0;

  /** A new event, with the shape of a signed one. */
  const event = (fields: Partial<NostrEvent> = {}): NostrEvent => ({
    id: (++count).toString(16).padStart(64, "0"),
    pubkey: identity.pubkey,
    created_at: toSeconds(clock.now()),
    kind: KIND,
    tags: [],
    content: "",
    sig: "0".repeat(128),
    ...fields,
  });

  const events = (length: number, fields: (index: number) => Partial<NostrEvent> = () => ({})) =>
    Array.from({ length }, (_, index) => event(fields(index)));

  const follow = (follower: Partial<Follower> = {}, filter: Filter = { kinds: [KIND] }, on = link) => {
    const got = { backlog: [] as NostrEvent[], live: [] as NostrEvent[], caughtUp: [] as number[] };
    const cancel = on.follow(filter, {
      since: follower.since ?? (() => now - 3600),
      overlap: follower.overlap,
      event(event, backlog) {
        (backlog ? got.backlog : got.live).push(event);
        return follower.event?.(event, backlog);
      },
      caughtUp: (time) => got.caughtUp.push(time),
    });
    return { ...got, cancel };
  };

  /** Advances the clock, and returns the promise's value, or "unsettled". */
  const within = async <T>(time: number, promise: Promise<T>) => {
    promise.catch(() => {});
    await clock.advance(time);
    return Promise.race([promise, "unsettled" as const]);
  };

  return { clock, relay, link, linkTo, lines, now, event, events, follow, within };
}

export const ids = (events: NostrEvent[]) => events.map(({ id }) => id).sort();
