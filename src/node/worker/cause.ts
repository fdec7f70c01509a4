import type { Environment } from "../../base/settings/environment.js";

const MAX_LENGTH = 500;
const MAX_CAUSES = 3;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|NWC|DATABASE_URL/i;
const SHORTEST_SECRET = 6;
/** A key in hex or bech32, a bearer token, a URL's user and password, or its query. */
const SECRET_TEXT = /\b[0-9a-f]{64}\b|nsec1\w+|(?<=\bBearer )\S+|(?<=:\/\/)[^/\s]+(?=@)|(?<=\w\?)[\w%-]+=\S*/gi;

/**
 * Describes an error in one line for the pool's operator, who may not be the node's. So it leaves out the stack, the
 * values of secret settings, and whatever else looks like a secret.
 */
export function describeCause(error: unknown, env: Environment): string {
  const parts: string[] = [];
  for (let next = error; next !== undefined && parts.length < MAX_CAUSES; ) {
    parts.push(next instanceof Error ? `${next.name}: ${next.message}` : typeof next === "string" ? next : typeof next);
    next = next instanceof Error ? next.cause : undefined;
  }
  let text = parts.join(", caused by ");
  for (const [name, value = ""] of Object.entries(env)) {
    if (SECRET_NAME.test(name) && value.trim().length >= SHORTEST_SECRET) text = text.replaceAll(value.trim(), "***");
  }
  return text
    .slice(0, 10 * MAX_LENGTH)
    .replace(SECRET_TEXT, "***")
    .slice(0, MAX_LENGTH)
    .toWellFormed();
}
