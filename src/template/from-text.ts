import { JobError } from "../base/errors.js";
import { parseJson } from "../base/json.js";
import { isOnly, type Schema, schemaAt, schemaOf, typeOf, typesOf } from "./schema.js";
import type { Sockets } from "./sockets.js";

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** Converts `name=text` pairs, as from a command line or a form, to an input. `Template.render` validates it. */
export function inputFromText(
  sockets: Sockets,
  pairs: readonly (readonly [name: string, text: string])[],
): Record<string, unknown> {
  const schema = schemaOf(sockets, "in");
  const texts = new Map<string, string[]>(pairs.map(([name]) => [name, []]));
  for (const [name, text] of pairs) texts.get(name)?.push(text);
  return Object.fromEntries(
    [...texts].map(([name, given]) => {
      const socket = schemaAt(schema, name);
      const types = typesOf(socket);
      if (given.length > 1 && types.length > 0 && !types.includes("array")) {
        throw new JobError(`Input "${name}" takes one value, but was given ${given.length}.`);
      }
      return [name, fromTexts(socket, given)];
    }),
  );
}

/** Converts the texts given for one socket. A list can be given as one JSON text, or as one text for each item. */
export function fromTexts(schema: Schema, texts: readonly string[]): unknown {
  const [first, ...others] = texts;
  const items = schemaAt(schema, 0);
  if (first !== undefined && others.length === 0) {
    const whole = fromText(schema, first);
    if (!isOnly("array", schema)) return whole;
    if (Array.isArray(whole) && (!isOnly("string", items) || whole.every((item) => typeof item === "string"))) {
      return whole;
    }
  }
  return texts.map((text) => fromText(items, text));
}

/** Converts a text to the schema's type. A text that does not fit is returned unchanged, for validation to reject. */
export function fromText(schema: Schema, text: string): unknown {
  if (isOnly("string", schema)) return text;
  const value = parseLiteral(text.trim());
  const types = typesOf(schema);
  const fits =
    types.length === 0 || types.includes(typeOf(value)) || (Number.isInteger(value) && types.includes("integer"));
  return fits && value !== undefined && typeof value !== "string" ? value : text;
}

function parseLiteral(text: string): unknown {
  if (DECIMAL.test(text)) {
    const number = Number(text);
    const losesDigits = /^[+-]?\d+$/.test(text) && !Number.isSafeInteger(number) && String(number) !== text;
    return Number.isFinite(number) && !losesDigits ? number : undefined;
  }
  // Python's clients write True and False.
  return parseJson(/^(true|false)$/i.test(text) ? text.toLowerCase() : text);
}
