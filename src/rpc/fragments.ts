import { SetupError } from "../base/errors.js";
import { tooLarge } from "../base/limits.js";

/** The metadata with which each end of a job stream says that it can read fragments. */
export const READS_FRAGMENTS = "reads-fragments";

/** A larger message is sent in pieces of this size. */
export const FRAGMENT_BYTES = 32 * 1024;

/** The fields of `NodeMessage` and `PoolMessage` that carry a piece of a larger message. */
export interface Fragment {
  fragment: Buffer;
  lastFragment: boolean;
}

/**
 * Splits an encoded message into encoded messages that each carry a piece of it. gRPC shows nothing of a message until
 * it is whole, so a peer on a slow link would otherwise seem silent while it sends a large one.
 */
export function toFragments(encoded: Buffer, serialize: (message: Fragment) => Buffer): Buffer[] {
  if (encoded.length <= FRAGMENT_BYTES) return [encoded];
  const count = Math.ceil(encoded.length / FRAGMENT_BYTES);
  return Array.from({ length: count }, (_, index) =>
    serialize({
      fragment: encoded.subarray(index * FRAGMENT_BYTES, (index + 1) * FRAGMENT_BYTES),
      lastFragment: index === count - 1,
    }),
  );
}

/**
 * Returns a function that is given each message of a stream. For a last fragment it returns the whole message. An
 * earlier fragment is returned as it is, and reads as a heartbeat. It throws a SetupError past `limit` bytes.
 */
export function fragmentJoiner<Message extends Fragment>(
  deserialize: (encoded: Buffer) => Message,
  limit = Number.POSITIVE_INFINITY,
): (message: Message) => Message {
  const pieces: Buffer[] = [];
  let bytes = 0;
  return (message) => {
    if (message.fragment.length === 0) return message;
    bytes += message.fragment.length;
    if (bytes > limit) throw new SetupError(tooLarge("message", bytes, limit));
    // A copy, since the fragment is a view that would keep its whole message in memory.
    pieces.push(Buffer.from(message.fragment));
    if (!message.lastFragment) return message;
    bytes = 0;
    return deserialize(Buffer.concat(pieces.splice(0)));
  };
}
