import type { CallToolResult } from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import { JobError } from "../base/errors.js";
import { isRecord, member, parseJson } from "../base/json.js";
import type { OfferedAction } from "../client/actions.js";
import { fromText } from "../template/from-text.js";
import { SocketValidator } from "../template/socket-validator.js";

/** By the JSON of their sockets. Compiling one costs more than the rest of a call. */
const validators = new LRUCache<string, SocketValidator>({
  max: 256,
  memoMethod: (sockets) => new SocketValidator(JSON.parse(sockets), "out"),
});

/** Adds the structured content that a tool with an output schema must have. A result that does not fit is an error. */
export function withStructure(
  content: CallToolResult["content"],
  action: Pick<OfferedAction, "sockets">,
  text: string,
): CallToolResult {
  try {
    return { content, structuredContent: structuredResult(action, text), isError: false };
  } catch (error) {
    if (!(error instanceof JobError)) throw error;
    const note =
      "The job succeeded with this result, but it does not fit the output schema that its provider announced.";
    return { content: [...content, { type: "text", text: note }], isError: true };
  }
}

/**
 * Returns a result as the object that its action's `out` sockets describe. If there is only one socket, the result may be
 * its bare value. Throws a JobError if the result does not fit.
 */
function structuredResult({ sockets }: Pick<OfferedAction, "sockets">, content: string): Record<string, unknown> {
  const validator = validators.memo(JSON.stringify({ out: sockets.out }));
  const outputs = Object.entries(validator.schema.properties ?? {});
  const parsed = parseJson(content);
  const [sole] = outputs.length === 1 ? outputs : [];
  if (sole && !(isRecord(parsed) && Object.keys(parsed).join() === sole[0])) {
    return validator.check({ [sole[0]]: fromText(sole[1], content) });
  }
  if (!isRecord(parsed)) throw new JobError("It is not a JSON object.");
  // The schema allows other properties, though the validator does not.
  const declared = outputs.map(([name]) => [name, member(parsed, name)]);
  return { ...parsed, ...validator.check(Object.fromEntries(declared)) };
}
