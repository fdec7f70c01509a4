import { buffer } from "node:stream/consumers";
import { type Clock, SECOND } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { withTimeout } from "../../base/timeout.js";
import { fitsMessage } from "../../contextvm/envelope.js";
import { SUPPORTS_TRANSFERS } from "../../contextvm/messages.js";
import { isStoredCall, toolCallOf } from "../../contextvm/stored-call.js";
import { resultMessage } from "../../contextvm/tool-result.js";
import { limited, verified } from "../../files/bytes.js";
import { decrypted } from "../../files/cipher.js";
import { essenceOf, type FileLink, parseLink } from "../../files/link.js";
import { isEmbeddable } from "../../mcp/result-content.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Store } from "../../store/store.js";
import type { PoolFiles } from "../files/pool-files.js";
import type { CompleteCommand, JobCommand } from "../jobs/commands.js";

const READ_TIMEOUT = 20 * SECOND;
/** The most bytes that a character adds to a reply: it is escaped three times, repeated as structure, and encrypted. */
const MAX_GROWTH = 32;

export interface CallResultsDeps {
  store: Store;
  files: PoolFiles;
  identity: Identity;
  limits: Limits;
  clock: Clock;
}

/**
 * Prepares a large result, or a file, for a job that came as a call, before the transaction that ends the job. An MCP
 * client expects texts, images and sounds in the reply, and cannot decrypt a file, so those are read back. A result that
 * the client could not use fails the job, so that it is refunded.
 */
export function prepareCallResult(
  deps: CallResultsDeps,
  id: string,
  command: CompleteCommand,
  request?: NostrEvent,
): Promise<JobCommand> | undefined {
  if (request && !isStoredCall(request)) return undefined;
  // Most results are so short that they need nothing, and their jobs are not looked up.
  const isShort = !command.file && command.text.length * MAX_GROWTH < deps.files.maxEventBytes;
  return isShort ? undefined : prepare(deps, id, command);
}

async function prepare(deps: CallResultsDeps, id: string, command: CompleteCommand): Promise<JobCommand> {
  const { store, files, identity, limits } = deps;
  const { event } = (await store.read((tables) => tables.jobs.find(id))) ?? {};
  if (!event || !isStoredCall(event)) return command;
  const call = toolCallOf(event, identity);
  const { text, file, worker, token } = command;
  const fail = (text: string): JobCommand => ({ type: "fail", text, worker, token });
  const arrives = (bytes?: Buffer): boolean =>
    call.chunks || fitsMessage(resultMessage(call, { text, file, bytes }), Boolean(call.wrap), files.maxEventBytes);
  const remedy =
    call.progressToken === undefined ? "Call with a progressToken" : `Connect again with the tag ${SUPPORTS_TRANSFERS}`;
  const needsChunks = `The result is too large for one event. ${remedy}, to get it in chunks (CEP-22).`;

  const link = file ? parseLink(text) : undefined;
  if (!link) return arrives() ? command : fail(needsChunks);
  const linkWillDo = !link.key && !link.as;
  if (linkWillDo && !isEmbeddable(essenceOf(link.type ?? ""))) return command;
  if ((link.size ?? 0) > limits.callResultBytes) {
    return linkWillDo
      ? command
      : fail(`The result has ${link.size} bytes; a reply may have ${limits.callResultBytes}.`);
  }
  const bytes = await read(link, deps).catch(() => undefined);
  if (bytes && arrives(bytes)) return { ...command, bytes };
  return linkWillDo ? command : fail(bytes ? needsChunks : "The result could not be read from its file server.");
}

function read(link: FileLink, { files, limits, clock }: CallResultsDeps): Promise<Buffer | undefined> {
  return withTimeout(clock, READ_TIMEOUT, async (signal) => {
    const stored = await files.open(link, signal);
    const content = stored && decrypted(verified(stored.bytes, link.sha256), link.key);
    return content && buffer(limited(content, limits.callResultBytes, "The result"));
  });
}
