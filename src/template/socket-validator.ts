import type { Ajv, ErrorObject, ValidateFunction } from "ajv";
import { JobError } from "../base/errors.js";
import { isRecord, mapValues, member, toText } from "../base/json.js";
import { library } from "../base/library.js";
import { compilePattern } from "../base/pattern.js";
import { blameSocket, type Schema, schemaAt, schemaOf } from "./schema.js";
import type { Sockets } from "./sockets.js";

const MAX_PATTERNS = 32;

/**
 * Validates values against the `in` or the `out` sockets. Safe for a stranger's schemas: their size is bounded, and
 * every check runs in linear time.
 */
export class SocketValidator {
  readonly schema: Schema;
  readonly #validators: ReadonlyMap<string, ValidateFunction>;

  constructor(sockets: Sockets, side: "in" | "out") {
    this.schema = schemaOf(sockets, side);
    let ajv: Ajv | undefined;
    const compile = (socket: Schema, name: string): ValidateFunction =>
      blameSocket(`${side}.${name}`, () => {
        ajv ??= linearAjv();
        return ajv.compile(socket);
      });
    this.#validators = new Map(Object.entries(mapValues(this.schema.properties ?? {}, compile)));
  }

  /** Returns a copy of the values with defaults filled in. Throws a JobError that names the socket at fault. */
  check(values: Readonly<Record<string, unknown>>): Record<string, unknown> {
    const given = Object.entries(values).filter(([, value]) => value !== undefined);
    const checked = mapValues(Object.fromEntries(given), (value, name) => this.#checkOne(name, value));
    const missing = this.schema.required?.find((name) => !Object.hasOwn(checked, name));
    if (missing !== undefined) throw new JobError(`Input "${missing}" is required. Give it a value.`);
    return withDefaults(this.schema, checked);
  }

  /** Returns the rule that a value for one socket breaks, if any. */
  errorOf(name: string, value: unknown): ErrorObject | undefined {
    const validate = this.#validators.get(name);
    return validate?.(value) ? undefined : validate?.errors?.at(-1);
  }

  #checkOne(name: string, given: unknown): unknown {
    const validate = this.#validators.get(name);
    if (!validate) {
      const known = [...this.#validators.keys()].join(", ");
      throw new JobError(`There is no input "${name}". ${known ? `The inputs are: ${known}` : "None are taken"}.`);
    }
    const value = copy(name, given);
    if (validate(value)) return value;
    // Accept a value that equals the default. Some published sockets have defaults that break their own schema, and
    // clients send those back.
    const fallback = schemaAt(this.schema, name).default;
    if (fallback !== undefined && toText(value) === toText(fallback)) return copy(name, fallback);
    throw new JobError(explain(name, validate.errors?.at(-1)));
  }
}

/** Returns an ajv instance in which no pattern, format or keyword takes more than linear time. */
function linearAjv(): Ajv {
  const { Ajv } = library("ajv");
  let patterns = 0;
  const regExp = (source: string): ReturnType<typeof compilePattern> => {
    if (++patterns > MAX_PATTERNS) throw new Error(`the sockets may hold ${MAX_PATTERNS} patterns in all`);
    // ajv caches a compiled pattern under its `toString()`.
    return Object.assign(compilePattern(source), { toString: () => source });
  };
  const ajv = new Ajv({
    strict: false,
    logger: false,
    ownProperties: true,
    // Skip the meta-schema: compiling a schema checks each keyword too, at a fraction of the cost.
    meta: false,
    validateSchema: false,
    code: { regExp: Object.assign(regExp, { code: "compilePattern" }) },
  });
  // Only these formats are safe. The others in ajv-formats use patterns that can backtrack.
  library("ajv-formats").default(ajv, ["date", "time", "date-time", "uuid", "ipv4", "ipv6", "hostname"]);
  // This cannot backtrack, since neither part can hold the `@`.
  ajv.addFormat("email", (text) => /^[^\t\n\f\r @]+@[^\t\n\f\r @]+$/.test(text));
  for (const name of ["uri", "url"]) ajv.addFormat(name, (text) => URL.canParse(text));
  // Replace `uniqueItems`, since ajv's version compares every pair of items.
  return ajv.removeKeyword("uniqueItems").addKeyword({
    keyword: "uniqueItems",
    type: "array",
    schemaType: "boolean",
    errors: false,
    error: { message: "must not have duplicate items" },
    validate: (unique: boolean, items: unknown[]) => !unique || new Set(items.map(canonical)).size === items.length,
  });
}

/** Returns JSON with sorted keys, so that equal values have equal text. */
function canonical(value: unknown): string {
  const byKey = ([a]: [string, unknown], [b]: [string, unknown]): number => (a < b ? -1 : 1);
  return JSON.stringify(value, (_, part) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(byKey)) : part,
  );
}

function copy(name: string, value: unknown): unknown {
  if (typeof value === "string") return value;
  try {
    const json = JSON.stringify(value);
    // Parsing with a reviver recurses, so a value that is nested deeply enough to overflow the stack fails here.
    return JSON.parse(json, (_, part) => part);
  } catch {
    throw new JobError(`Input "${name}" must be plain JSON data, and not deeply nested.`);
  }
}

function withDefaults(schema: Schema, values: Record<string, unknown>): Record<string, unknown> {
  const fill = (part: Schema, value: unknown): unknown => {
    if (Array.isArray(value) && part.items) return value.map((item) => fill(schemaAt(part, 0), item));
    return isRecord(value) && part.properties ? withDefaults(part, value) : value;
  };
  const defaults = Object.entries(schema.properties ?? {})
    .filter(([name, part]) => part.default !== undefined && member(values, name) === undefined)
    .map(([name, part]) => [name, copy(name, part.default)]);
  return mapValues({ ...values, ...Object.fromEntries(defaults) }, (value, name) =>
    fill(schemaAt(schema, name), value),
  );
}

function explain(name: string, error: ErrorObject | undefined): string {
  const detail = error?.params.allowedValues?.map(toText).join(", ") ?? error?.params.additionalProperty;
  const place = error?.instancePath ? ` at ${error.instancePath}` : "";
  return `Input "${name}"${place} ${error?.message}${detail ? `: ${detail}` : ""}.`;
}
