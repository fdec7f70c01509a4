import { JobError } from "../base/errors.js";
import { isRecord, mapValues } from "../base/json.js";
import { checkSize } from "../files/bytes.js";
import { BINARY, essenceOf } from "../files/link.js";
import { type Schema, schemaAt } from "./schema.js";

/** What a file socket takes. */
export interface FileRules {
  /** How errors name the file, as in `Input "image"`. */
  label: string;
  /** MIME types such as `image/png` or `image/*`. If it is empty, any type is accepted. */
  accept: readonly string[];
  maxBytes: number;
}

/** Returns whether a schema from `schemaOf` is that of a file. */
export function isFile(schema: Schema): boolean {
  return schema.file === true;
}

/** Returns whether a schema is that of a file, or of a list or an object with files in it. */
export function hasFile(schema: Schema): boolean {
  const parts = [...Object.values(schema.properties ?? {}), schema.items];
  return isFile(schema) || parts.some((part) => isRecord(part) && hasFile(part));
}

/** Returns a copy of a value in which each file is replaced by what `map` makes of it. */
export function mapFiles(
  schema: Schema,
  value: unknown,
  map: (file: unknown, rules: FileRules) => unknown,
  name?: string,
): unknown {
  if (value === undefined || !hasFile(schema)) return value;
  if (isFile(schema)) return map(value, rulesOf(schema, `Input "${name}"`));
  if (Array.isArray(value)) return value.map((item) => mapFiles(schemaAt(schema, 0), item, map, name));
  if (!isRecord(value)) return value;
  return mapValues(value, (part, key) => mapFiles(schemaAt(schema, key), part, map, name ?? key));
}

export function rulesOf({ accept, maxBytes }: Schema, label: string): FileRules {
  return {
    label,
    accept: Array.isArray(accept) ? accept : [],
    maxBytes: typeof maxBytes === "number" ? maxBytes : Number.POSITIVE_INFINITY,
  };
}

/** Throws a JobError if a file's type or size, as far as they are known, break the rules. */
export function checkFile({ type, size }: { type?: string; size?: number }, rules: FileRules): void {
  const { label, accept, maxBytes } = rules;
  checkSize(size, maxBytes, label);
  // Pipes and many servers do not say what a file is. The sender declares the type, so it proves nothing anyway.
  if (!type || type === BINARY || accept.length === 0) return;
  const essence = essenceOf(type);
  if (accept.some((one) => one === "*/*" || one === essence || one === essence.replace(/\/.*/, "/*"))) return;
  throw new JobError(`${label} must be ${accept.join(" or ")}, not ${essence}.`);
}
