import { isRecord, member, type Path, parseFields, toText } from "../base/json.js";
import { compilePattern } from "../base/pattern.js";
import { fromText, fromTexts } from "./from-text.js";
import { isOnly, type Schema, schemaAt, typesOf } from "./schema.js";
import { isIndex, isSameTag, type SlotBinding, type TagSlot } from "./slots.js";

/** The parts of a job that a template fills. */
export interface ReadableRequest {
  readonly input: readonly { readonly data: string; readonly type: string; readonly marker: string }[];
  readonly param: readonly { readonly key: string; readonly value: readonly string[] }[];
  /** Empty when the request has no `output` tag. */
  readonly outputFormat: string;
}

/** The values of one tag. */
type Row = readonly string[];

/** Renders a template in reverse: recovers the input values from a request's tags. */
export class RequestReader {
  readonly #slots: readonly TagSlot[];
  readonly #markers: ReadonlySet<string>;
  readonly #keys: ReadonlyMap<string, string>;
  readonly #unmarkedSlots: number;
  /** The bindings for which an empty text is a real value. For all others it means that the value is absent. */
  readonly #mayBeEmpty: ReadonlySet<SlotBinding>;
  /** A loop writes nothing for an empty list, so a required list that has no tags is empty. */
  readonly #requiredLists: readonly string[];

  constructor(slots: readonly TagSlot[], input: Schema) {
    const names = (tag: TagSlot["tag"]): string[] => slots.filter((slot) => slot.tag === tag).map(({ name }) => name);
    const unmarked = slots.filter(({ tag, name }) => tag === "i" && name === "");
    const keys = names("param");
    this.#slots = slots;
    this.#markers = new Set(names("i"));
    this.#keys = new Map([
      ...keys.map((key) => [hyphenate(key), key] as const),
      ...keys.map((key) => [key, key] as const),
    ]);
    this.#unmarkedSlots = unmarked.some(({ repeats }) => repeats) ? Number.POSITIVE_INFINITY : unmarked.length;
    this.#mayBeEmpty = new Set(
      slots.flatMap((slot, at) => {
        const holdsPlace = slot.tag === "output" || slots.slice(at + 1).some((next) => isSameTag(slot, next));
        return slot.bindings.filter(({ path, schema }) => {
          if (isIndex(path.at(-1) ?? "")) return acceptsEmpty(schema);
          const parent = path.slice(0, -1).reduce(schemaAt, input);
          const isRequired = parent.required?.includes(String(path.at(-1)));
          const isAlone = !holdsPlace && slot.bindings.length === 1;
          return (isRequired || isAlone) && acceptsEmpty(schema);
        });
      }),
    );
    const looped = slots.flatMap(({ bindings }) => bindings.filter(({ path }) => path[1] === 0));
    this.#requiredLists = (input.required ?? []).filter((name) => looped.some(({ path }) => path[0] === name));
  }

  read(request: ReadableRequest): Record<string, unknown> {
    const values: Record<string, unknown> = Object.fromEntries(this.#requiredLists.map((name) => [name, []]));
    for (const [slot, tags] of this.#match(request)) {
      for (const binding of slot.bindings) {
        const { column, path, schema } = binding;
        const rows =
          slot.tag === "i" ? tags.map(([data = "", type = ""]) => [dataFor(schema, { data, type }), type]) : tags;
        const isGiven = (text?: string): text is string => !!text || (text === "" && this.#mayBeEmpty.has(binding));
        // A param may hold a whole list: ["param", "ids", "1", "2"].
        const spreads = slot.tag === "param" && slot.bindings.length === 1;
        if (path.some(isIndex)) {
          const isItem = isIndex(path.at(-1) ?? "");
          const texts = rows.flatMap((row) => (spreads && isItem ? row.slice(column) : [row[column]]));
          (isItem ? texts.filter(isGiven) : texts).forEach((text, index) => {
            const itemPath = path.map((key) => (isIndex(key) ? index : key));
            if (isGiven(text)) put(values, itemPath, fromText(schema, text));
          });
        } else {
          const end = spreads && isOnly("array", schema) ? undefined : column + 1;
          const texts = rows[0]?.slice(column, end).filter(isGiven) ?? [];
          if (texts.length > 0) put(values, path, fromTexts(schema, texts));
        }
      }
    }
    return values;
  }

  /** Assigns the request's tags to the slots: first by marker or key, then the remaining inputs by position. */
  #match({ input, param, outputFormat }: ReadableRequest): [TagSlot, Row[]][] {
    const queues = new Map<string, Row[]>([["output ", [[outputFormat]]]]);
    const enqueue = (name: string, row: Row): unknown => queues.get(name)?.push(row) ?? queues.set(name, [row]);
    for (const { data, type, marker } of input) {
      enqueue(marker === "" || this.#markers.has(marker) ? `i ${marker}` : "undeclared", [data, type]);
    }
    for (const { key, value } of param) {
      const declared = this.#keys.get(key) ?? this.#keys.get(hyphenate(key));
      if (declared !== undefined) enqueue(`param ${declared}`, value);
    }
    let spare = (queues.get("i ")?.length ?? 0) - this.#unmarkedSlots;
    return this.#slots.map((slot) => {
      const take = (name: string, most = Number.POSITIVE_INFINITY): Row[] =>
        queues.get(name)?.splice(0, slot.repeats ? most : Math.min(most, 1)) ?? [];
      const named = take(`${slot.tag} ${slot.name}`);
      if (named.length > 0 || slot.tag !== "i") return [slot, named];
      if (slot.name === "") return [slot, take("undeclared")];
      const unmarked = take("i ", spare);
      spare -= unmarked.length;
      return [slot, unmarked];
    });
  }
}

/** Returns an input's data for a socket. Of an `event` input, a socket that takes text gets the content alone. */
export function dataFor(socket: Schema, { data, type }: { data: string; type: string }): string {
  if (type !== "event") return data;
  const types = typesOf(isOnly("array", socket) ? schemaAt(socket, 0) : socket);
  return types.length === 0 || types.includes("object") ? data : toText(parseFields(data).content ?? data);
}

function acceptsEmpty(schema: Schema): boolean {
  const types = typesOf(schema);
  if (types.length > 0 && !types.includes("string")) return false;
  if (Array.isArray(schema.enum)) return schema.enum.includes("");
  if (schema.const || schema.minLength || schema.format) return false;
  return typeof schema.pattern !== "string" || compilePattern(schema.pattern).test("");
}

/** Clients write a param's key with hyphens or with underscores. */
export function hyphenate(key: string): string {
  return key.replaceAll("_", "-");
}

/** Sets a value at a path. It defines properties instead of assigning them, since a key may be `__proto__`. */
function put(target: object, [key = "", ...rest]: Path, value: unknown): void {
  let child = value;
  if (rest[0] !== undefined) {
    const existing = member(target, key);
    const container = isRecord(existing) || Array.isArray(existing) ? existing : isIndex(rest[0]) ? [] : {};
    put(container, rest, value);
    child = container;
  }
  Reflect.defineProperty(target, key, { value: child, enumerable: true, writable: true, configurable: true });
}
