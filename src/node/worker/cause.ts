import type { Environment } from "../../base/settings/environment.js";

const MAX_LENGTH = 500;
const MAX_CAUSES = 3;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|NWC|DATABASE_URL/i;
const SHORTEST_SECRET = 6;
/** A key in hex or bech32, a bearer token, a URL's user and password, or its query. */
const SECRET_TEXT = /\b[0-9a-f]{64}\b|nsec1\w+|(?<=\bBearer )\S+|(?<=:\/\/)[^/\s]+(?=@)|(?<=\w\?)[\w%-]+=\S*/gi;

/**
 * Describes an error in one line for the pool's operator, who may not be the node's. A message can hold any secret, so
 * without `withMessages` only names and codes are given. With it, the secrets that can be recognised are masked.
 */
export function describeCause(
  error: unknown,
  { env, withMessages }: { env: Environment; withMessages: boolean },
): string {
  const parts: string[] = [];
  for (let next = error; next !== undefined && parts.length < MAX_CAUSES; ) {
    parts.push(withMessages ? nameAndMessage(next) : nameAndCode(next));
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

function nameAndMessage(error: unknown): string {
  return error instanceof Error ? `${error.name}: ${error.message}` : typeof error === "string" ? error : typeof error;
}

function nameAndCode(error: unknown): string {
  if (!(error instanceof Error)) return typeof error;
  const { code } = error as NodeJS.ErrnoException;
  return typeof code === "string" && /^[A-Z_]+$/.test(code) ? `${error.name} (${code})` : error.name;
}
