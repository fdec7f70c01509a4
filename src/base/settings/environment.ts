import { existsSync, readFileSync } from "node:fs";
import { parse } from "dotenv";
import { messageOf, SetupError } from "../errors.js";
import { checkSpelling } from "./names.js";

/** Matches a key or a password, so that one pasted into the wrong setting is not shown in the error. */
const LOOKS_SECRET = /nsec1|[0-9a-f]{64}|-----BEGIN|:\/\/[^/\s]*@/i;

/**
 * Settings by name, in the shape of `process.env`.
 *
 * @example
 * ```ts
 * import type { Environment } from "openagents-node";
 *
 * const env: Environment = { POOL_ADDRESS: "127.0.0.1", LOG_LEVEL: "debug" };
 * ```
 */
export type Environment = Readonly<Record<string, string | undefined>>;

/** Reads the `.env` file in the working directory and the process's variables, which take precedence. */
export function readEnvironment(file = ".env"): Environment {
  const saved = existsSync(file) ? readDotEnv(file) : {};
  const env = { ...saved, ...process.env };
  checkSpelling(file, Object.keys(saved), (name) => Boolean(env[name]?.trim()));
  return env;
}

/** Returns the process's own variables, without the settings in `.env`. */
export function processEnvironment(): Environment {
  return process.env;
}

/** Fills in the settings that are missing or empty. */
export function withDefaults(env: Environment, defaults: Environment = {}): Environment {
  return { ...env, ...Object.fromEntries(Object.entries(defaults).filter(([name]) => !env[name]?.trim())) };
}

function readDotEnv(file: string): Environment {
  const text = readFileSync(file, "utf8");
  if (text.includes("\0")) throw new SetupError(`${file} is not UTF-8 text. Save it as UTF-8.`);
  const values = new Map(Object.entries(parse(text)).map(([name, value]) => [name.toUpperCase(), value]));
  // dotenv skips a line that it cannot read, and a skipped POOL_ADDRESS would send a node to the public pool.
  for (const [, name = ""] of text.matchAll(/^\s*(?:export |set |\$env:)?([a-z]+_[a-z_]+)\b/gim)) {
    if (!values.has(name.toUpperCase())) throw new SetupError(`${file}: write the line for ${name} as ${name}=value.`);
  }
  return Object.fromEntries(values);
}

/** How a setting's text is parsed, and how an error describes what is allowed. */
export interface Format<Value> {
  /** Completes "It must be …". */
  allowed: string;
  /** Its value is never shown. */
  secret?: boolean;
  /** For a text that is not allowed, returns `undefined` or throws the reason. */
  parse(text: string): Value | undefined;
}

/** Reads and parses one setting. An empty one counts as not set, and a bad one throws a `SetupError`. */
export function setting<Value>(env: Environment, name: string, format: Format<Value>): Value | undefined {
  const text = env[name]?.trim();
  if (!text) return undefined;
  const secret = format.secret || LOOKS_SECRET.test(text);
  let reason = "";
  try {
    const value = format.parse(text);
    if (value !== undefined) return value;
  } catch (error) {
    if (!secret) reason = ` (${messageOf(error)})`;
  }
  const shown = secret ? "has a value that cannot be used" : `is ${JSON.stringify(text)}`;
  throw new SetupError(`${name} ${shown}${reason}. It must be ${format.allowed}.`);
}
