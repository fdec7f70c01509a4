import { existsSync, readFileSync } from "node:fs";
import { parse } from "dotenv";
import { messageOf, SetupError } from "../errors.js";

/** A key or a password, pasted into a setting that takes none. */
const LOOKS_SECRET = /nsec1|[0-9a-f]{64}|-----BEGIN|:\/\/[^/\s]*@/i;

export type Environment = Readonly<Record<string, string | undefined>>;

/** The process's variables, over those of the `.env` file in the working directory. */
export function readEnvironment(file = ".env"): Environment {
  return { ...(existsSync(file) && readDotEnv(file)), ...process.env };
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

/** A kind of value. */
export interface Format<Value> {
  /** Completes "It must be …". */
  allowed: string;
  /** Its value is never shown. */
  secret?: boolean;
  /** Gives nothing, or throws the reason, for a text that is not allowed. */
  parse(text: string): Value | undefined;
}

/** A setting that is empty counts as not set. */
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
