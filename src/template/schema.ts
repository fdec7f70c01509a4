import { messageOf, SetupError } from "../base/errors.js";
import { fieldsOf, isRecord, mapValues, member } from "../base/json.js";
import type { Sockets } from "./sockets.js";

const MAX_SIZE = 65_536;
const MAX_SCHEMAS = 1000;
const MAX_DEPTH = 32;

const HOLD_SCHEMAS =
  "items additionalItems contains additionalProperties propertyNames not if then else allOf anyOf oneOf".split(" ");
const HOLD_NAMED_SCHEMAS = ["properties", "patternProperties", "dependencies"];
/** Keywords that are dropped, because ajv would reject a usable schema for them or validate asynchronously. */
const IGNORED = ["$id", "id", "$schema", "$async", "$defs", "definitions"];

/** Standard JSON Schema, with all references resolved. */
export interface Schema {
  readonly [keyword: string]: unknown;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
}

/**
 * Returns one standard JSON Schema for all the `in` or all the `out` sockets, such as a language model needs for a
 * tool. Throws a `SetupError` if the sockets are malformed or too large.
 *
 * @example
 * ```ts
 * import { schemaOf } from "openagents-node";
 *
 * const schema = schemaOf({ in: { text: { type: "string", required: true } } }, "in");
 * console.log(schema.required); // ["text"]
 * ```
 */
export function schemaOf(sockets: Sockets, side: "in" | "out"): Schema {
  const declared = isRecord(sockets) ? (sockets[side] ?? {}) : undefined;
  if (!isRecord(declared)) {
    throw new SetupError(
      `Write the sockets as { ${side}: { name: { type: "string" } } }, with a schema for each name.`,
    );
  }
  const size = blameSocket(side, () => JSON.stringify(declared).length);
  if (size > MAX_SIZE) throw new SetupError(`The sockets may have ${MAX_SIZE} characters as JSON; these have ${size}.`);

  const required = side === "in" ? [sockets.required ?? []].flat() : [];
  const stray = required.find((name) => !Object.hasOwn(declared, name));
  if (stray !== undefined) throw new SetupError(`sockets.required lists "${stray}", which is not in sockets.in.`);

  let count = 0;
  const standardize = (node: unknown, root: unknown, depth: number): Schema => {
    if (++count > MAX_SCHEMAS) throw new Error(`the sockets may hold ${MAX_SCHEMAS} schemas in all`);
    if (depth > MAX_DEPTH) throw new Error(`it may nest ${MAX_DEPTH} levels deep, and may not refer to itself`);
    if (!isRecord(node)) throw new Error(`expected an object such as { type: "string" }, not ${JSON.stringify(node)}`);
    if (node.$ref !== undefined) {
      const { $ref, ...rest } = node;
      return standardize({ ...resolve($ref, root), ...rest }, root, depth + 1);
    }
    // OpenAgents' published actions call an object a map.
    if (node.type === "map") return standardize({ ...node, type: "object" }, root, depth);
    if (node.type === "file") return standardize(fileSchema(node), root, depth);
    const child = (value: unknown): Schema | boolean =>
      typeof value === "boolean" ? value : standardize(value, root, depth + 1);
    const kept = Object.fromEntries(Object.entries(node).filter(([keyword]) => !IGNORED.includes(keyword)));
    const schema = mapValues(kept, (value, keyword) => {
      if (value === undefined) return value;
      if (HOLD_SCHEMAS.includes(keyword)) return Array.isArray(value) ? value.map(child) : child(value);
      if (!HOLD_NAMED_SCHEMAS.includes(keyword)) return value;
      if (!isRecord(value)) throw new Error(`${keyword} must be an object`);
      return mapValues(value, (named) => (keyword === "dependencies" && Array.isArray(named) ? named : child(named)));
    });
    return { ...schema, required: requiredOf(node) };
  };
  return {
    type: "object",
    properties: mapValues(declared, (socket, name) =>
      blameSocket(`${side}.${name}`, () => standardize(socket, socket, 0)),
    ),
    required: requiredOf({ properties: declared, required }),
  };
}

/** A file travels as its URL, so in standard JSON Schema it is a text, with `file`, `accept` and `maxBytes` added. */
function fileSchema({ accept = [], maxBytes, ...rest }: Record<string, unknown>): Record<string, unknown> {
  const types = [accept].flat().flatMap((one) =>
    String(one)
      .toLowerCase()
      .split(/\s*,\s*/),
  );
  const wrong = types.find((type) => !/^([\w.+-]+|\*)\/([\w.+-]+|\*)$/.test(type));
  if (wrong !== undefined) throw new Error(`accept lists MIME types such as "image/png" or "image/*", not "${wrong}"`);
  if (maxBytes !== undefined && !(Number.isSafeInteger(maxBytes) && Number(maxBytes) > 0)) {
    throw new Error(`maxBytes must be a whole number of bytes, not ${JSON.stringify(maxBytes)}`);
  }
  return { ...rest, type: "string", format: "uri-reference", file: true, accept: types, maxBytes };
}

/** Runs `work`, and rethrows any error as a SetupError that names the socket. */
export function blameSocket<T>(name: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new SetupError(`The JSON schema of socket "${name}" cannot be used: ${messageOf(error)}`);
  }
}

/** Returns the JSON types that a schema allows, or an empty list if it does not restrict them. */
export function typesOf(schema: Schema): unknown[] {
  if (schema.type !== undefined) return [schema.type, schema.nullable ? "null" : []].flat();
  if (schema.const !== undefined) return [typeOf(schema.const)];
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  return [schema.anyOf, schema.oneOf, schema.allOf].flat().filter(isRecord).flatMap(typesOf);
}

export function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Returns whether a schema allows this type and no other. */
export function isOnly(type: string, schema: Schema): boolean {
  const types = typesOf(schema);
  return types.length > 0 && types.every((allowed) => allowed === type);
}

/** Returns the schema of a property or, for a numeric key, of a list's items. */
export function schemaAt(schema: Schema, key: string | number): Schema {
  const found = typeof key === "number" ? schema.items : member(schema.properties, key);
  return fieldsOf(found);
}

/** Returns the names of the required properties. One with a default is left out, since it can never be missing. */
function requiredOf({ properties, required }: Record<string, unknown>): string[] {
  const keywordOf = (name: string, keyword: string): unknown => member(member(properties, name), keyword);
  const marked = Object.keys(properties ?? {}).filter((name) => keywordOf(name, "required") === true);
  const listed = Array.isArray(required) ? required.filter((name) => typeof name === "string") : [];
  return [...new Set([...listed, ...marked])].filter((name) => keywordOf(name, "default") === undefined);
}

function resolve(ref: unknown, root: unknown): Record<string, unknown> {
  const [start, ...keys] = String(ref).split("/");
  if (start !== "#") throw new Error(`$ref "${ref}" points outside the socket, so write that schema in its place`);
  const target = keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")).reduce(member, root);
  if (!isRecord(target)) throw new Error(`$ref "${ref}" points to no schema within the socket`);
  return target;
}
