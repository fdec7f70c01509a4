import { SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { toText } from "../base/json.js";
import { platform } from "../client/platform.js";
import { checkSize } from "../files/bytes.js";
import { essenceOf } from "../files/link.js";
import type { Listing } from "../nip90/listing.js";

const MAX_PICTURES = 50;
const MAX_PICTURE_BYTES = 512 * 1024;
const TIMEOUT = 10 * SECOND;

/**
 * Fetches the pictures that listings name, so that the page loads none from another host. Returns them as `data:` URLs
 * by their addresses. Only public addresses are dialled, and loopback if that is allowed.
 */
export async function copyPictures(
  listings: Listing[],
  { allowLoopback, warn }: { allowLoopback: boolean; warn(message: string): void },
): Promise<Record<string, string>> {
  const named = listings.flatMap(({ picture, actions }) => [picture, ...actions.map(({ meta }) => meta.picture)]);
  const urls = [...new Set(named.map(toText))].filter((url) => /^https?:/i.test(url)).slice(0, MAX_PICTURES);
  const pictures: Record<string, string> = {};
  const copy = async (url: string): Promise<void> => {
    try {
      pictures[url] = await dataUrlOf(
        await platform.fileFetch(allowLoopback)(url, { signal: AbortSignal.timeout(TIMEOUT) }),
      );
    } catch (error) {
      warn(`The picture ${url} is left out: ${messageOf(error)}`);
    }
  };
  await Promise.all(urls.map(copy));
  return pictures;
}

async function dataUrlOf({ ok, status, headers, body }: Response): Promise<string> {
  const type = essenceOf(headers.get("content-type") ?? "");
  if (!ok || !type.startsWith("image/")) {
    await body?.cancel();
    throw new Error(ok ? "It is no image." : `Its server answered ${status}.`);
  }
  let bytes = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    bytes = Buffer.concat([bytes, chunk]);
    checkSize(bytes.length, MAX_PICTURE_BYTES, "It");
  }
  return `data:${type};base64,${bytes.toString("base64")}`;
}
