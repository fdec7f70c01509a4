import Mustache, { type TemplateSpans } from "mustache";
import { messageOf, SetupError } from "../base/errors.js";
import { member, type Path } from "../base/json.js";

const MAX_LENGTH = 16_384;
const MAX_DEPTH = 16;
const STEPS_PER_TAG = 10;

/** The value that a mustache name refers to, and its path in the view. `value` is undefined if it is absent. */
export interface ValueReference {
  readonly path: Path;
  readonly value: unknown;
}

export type TemplatePart = string | ValueReference;

export interface Expansion {
  /** The output, as the template's literal texts and references to the values between them. */
  readonly parts: readonly TemplatePart[];
  /** The path of every name that was looked up, including those of sections. */
  readonly used: readonly Path[];
}

/** Parses a template. Throws a SetupError if it is too long or is not valid mustache. */
export function parseMustache(source: string): TemplateSpans {
  if (typeof source !== "string") throw new SetupError("A template must be text: the JSON of an event, in a string.");
  if (source.length > MAX_LENGTH) {
    throw new SetupError(`A template may have ${MAX_LENGTH} characters; this one has ${source.length}.`);
  }
  try {
    // Use a new writer, because the shared one would cache every stranger's template forever.
    return new Mustache.Writer().parse(source);
  } catch (error) {
    throw new SetupError(`The template is not valid mustache: ${messageOf(error)}. Close every {{ and every section.`);
  }
}

/**
 * Evaluates the sections as mustache does, but keeps the values apart from the text. Throws a SetupError after
 * `maxSteps` steps.
 */
export function expand(spans: TemplateSpans, view: object, maxSteps: number): Expansion {
  const parts: TemplatePart[] = [];
  const used: Path[] = [];
  let steps = 0;
  const spend = (cost: number): void => {
    steps += cost;
    if (steps > maxSteps) {
      throw new SetupError(`The template takes more than ${maxSteps} steps. Use shorter lists or fewer nested loops.`);
    }
  };
  const walk = (body: TemplateSpans, scopes: readonly ValueReference[]): void => {
    if (scopes.length > MAX_DEPTH) throw new SetupError(`A template's sections may nest ${MAX_DEPTH} levels deep.`);
    spend(1);
    for (const [type, text, , , inner] of body) {
      spend(text.length + (type === "text" ? 0 : STEPS_PER_TAG));
      if (type === "text") parts.push(text);
      if (!["name", "&", "#", "^"].includes(type)) continue;
      const found = lookUp(text, scopes);
      if (typeof found !== "string") used.push(found.path);
      const children = inner as TemplateSpans;
      if (type === "#") for (const item of itemsOf(found)) walk(children, [item, ...scopes]);
      else if (type !== "^") parts.push(found);
      else if (isEmpty(found)) walk(children, scopes);
    }
  };
  walk(spans, [{ path: [], value: view }]);
  return { parts, used };
}

/** Escapes a socket's name so that it can be used in a mustache tag. */
export function escapeName(name: string): string {
  return name.replace(/[\s.{}%"'\\]/g, (char) => `%${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function unescapeName(name: string): string {
  return name.replace(/%([0-9a-f]{4})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** Resolves a name. `scopes` is ordered from the innermost to the outermost. */
function lookUp(name: string, scopes: readonly ValueReference[]): TemplatePart {
  const innermost = scopes[0] as ValueReference;
  if (name === ".") return innermost;
  // Published templates loop over strings as if each were { value, type: "text" }.
  if (typeof innermost.value === "string") {
    if (name === "value") return innermost;
    if (name === "type") return "text";
  }
  const keys = name.split(".").map(unescapeName);
  const scope = scopes.find(({ value }) => member(value, keys[0] as string) !== undefined) ?? innermost;
  return { path: [...scope.path, ...keys], value: keys.reduce(member, scope.value) };
}

function isEmpty(part: TemplatePart): boolean {
  return typeof part !== "string" && (Array.isArray(part.value) ? part.value.length === 0 : !part.value);
}

function itemsOf(part: TemplatePart): ValueReference[] {
  if (typeof part === "string") return [{ path: [], value: part }];
  if (Array.isArray(part.value)) return part.value.map((value, index) => ({ path: [...part.path, index], value }));
  return isEmpty(part) ? [] : [part];
}
