import type { Path } from "../base/json.js";
import type { Cell, EventSkeleton } from "./event-skeleton.js";
import { isOnly, type Schema, schemaAt } from "./schema.js";

/** A placeholder that fills a whole value of a tag. */
export interface SlotBinding {
  /** The index among the tag's values. For an `i` tag, the data is 0 and the type is 1. */
  readonly column: number;
  /** Where the value belongs in the input object. */
  readonly path: Path;
  readonly schema: Schema;
}

/** An `i`, `param` or `output` tag of a template, with the input values that it carries. */
export interface TagSlot {
  readonly tag: "i" | "param" | "output";
  /** An input's marker or a param's key. */
  readonly name: string;
  readonly bindings: readonly SlotBinding[];
  /** Whether the tag is inside a loop, and so matches all remaining tags with its name. */
  readonly repeats: boolean;
}

/** Returns the slots of a template, given its skeleton and the schema of its input. */
export function slotsOf(skeleton: EventSkeleton, input: Schema): TagSlot[] {
  return skeleton.tags.flatMap(([first, ...cells]): TagSlot[] => {
    const tag = literal(first);
    if (tag !== "i" && tag !== "param" && tag !== "output") return [];
    const name = { i: literal(cells[3]), param: literal(cells[0]), output: "" }[tag];
    if (name === undefined) return [];
    const values = { i: cells.slice(0, 2), param: cells.slice(1), output: cells.slice(0, 1) }[tag];
    const bindings = values.flatMap((cell, column) => bindingOf(cell, column, input) ?? []);
    return [{ tag, name, bindings, repeats: bindings.some(({ path }) => path.some(isIndex)) }];
  });
}

export function isSameTag(a: TagSlot, b: TagSlot): boolean {
  return a.tag === b.tag && a.name === b.name;
}

/** Returns why some value that the template uses cannot be recovered from a request, or `undefined` if all can. */
export function whyUnreadable(slots: readonly TagSlot[], used: readonly Path[], input: Schema): string | undefined {
  const ambiguous = slots.find((slot, at) => slot.repeats && slots.slice(at + 1).some((next) => isSameTag(slot, next)));
  if (ambiguous) {
    return `a loop of "${ambiguous.tag}" tags is followed by another such tag. Give each a marker or key of its own`;
  }
  const bound = slots.flatMap(({ bindings }) => bindings.map(({ path }) => path));
  const overlap = (a: Path, b: Path): boolean => a.every((key, at) => at >= b.length || key === b[at]);
  const needed = [
    ...used.filter(([root]) => root === "in").map((path) => path.slice(1, path.at(-1) === "length" ? -1 : undefined)),
    ...(input.required ?? []).map((name) => [name]),
  ];
  const lost = needed.find((path) => path.length > 0 && !bound.some((other) => overlap(path, other)));
  if (!lost) return undefined;
  const name = lost.filter((key) => !isIndex(key)).join(".");
  return `in.${name} does not fill a whole value of an "i", "param" or "output" tag. Give it a tag of its own`;
}

export function isIndex(key: string | number): key is number {
  return typeof key === "number";
}

/** Returns the text of a cell, or `undefined` if it depends on anything but the template and `meta`. */
function literal(cell: Cell = []): string | undefined {
  if (cell.some((part) => typeof part !== "string" && part.path[0] !== "meta")) return undefined;
  return cell
    .map((part) => (typeof part === "string" ? part : typeof part.value === "string" ? part.value : ""))
    .join("");
}

function bindingOf([part, ...others]: Cell, column: number, input: Schema): SlotBinding | undefined {
  if (typeof part !== "object" || others.length > 0) return undefined;
  const [root, ...path] = part.path;
  if (root !== "in" || path.filter(isIndex).length > 1 || !Object.hasOwn(input.properties ?? {}, path[0] ?? 0)) {
    return undefined;
  }
  let schema = input;
  for (const key of path) {
    if (!isIndex(key) && isOnly("array", schema)) return undefined;
    schema = schemaAt(schema, key);
  }
  return { column, path, schema };
}
