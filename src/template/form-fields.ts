import { toText } from "../base/json.js";
import { blameProvider } from "./blame-provider.js";
import { isFile, rulesOf } from "./file-socket.js";
import { type Schema, schemaAt, schemaOf, typesOf } from "./schema.js";
import type { Sockets } from "./sockets.js";

/** How a value is entered. `lines` is a list with one item a line, `choices` a list of an enum, and `group` an object. */
export type FormControl = "text" | "number" | "choice" | "choices" | "lines" | "json" | "file" | "files" | "group";

/** One input of a form: a socket, or a property of one. */
export interface FormField {
  /** The name of its form control, which is unique in the form. */
  id: string;
  /** The socket's or the property's name. */
  name: string;
  control: FormControl;
  required: boolean;
  schema: Schema;
  /** The values to choose from. */
  choices: unknown[];
  /** The MIME types that a file may have. */
  accept: readonly string[];
  /** The properties of a `group`. */
  fields: FormField[];
}

/** What is wrong with a form's values, as a sentence for each field's id. */
export type FormProblems = Record<string, string>;

/** Describes a form for the `in` sockets. Throws a SetupError if they are malformed. */
export function formFields(sockets: Sockets): FormField[] {
  return propertiesOf(
    blameProvider(() => schemaOf(sockets, "in")),
    "in",
  );
}

export function labelOf({ name, schema }: FormField): string {
  return toText(schema.title ?? "") || name;
}

function propertiesOf(parent: Schema, parentId: string): FormField[] {
  return Object.keys(parent.properties ?? {}).map((name) => {
    const schema = schemaAt(parent, name);
    const id = `${parentId}/${encodeURIComponent(name.toWellFormed())}`;
    const control = controlOf(schema);
    const item = control === "choices" || control === "files" ? schemaAt(schema, 0) : schema;
    return {
      id,
      name,
      control,
      schema,
      required: parent.required?.includes(name) ?? false,
      choices: choicesOf(item) ?? [],
      accept: rulesOf(item, name).accept,
      fields: control === "group" ? propertiesOf(schema, id) : [],
    };
  });
}

function controlOf(schema: Schema): FormControl {
  if (isFile(schema)) return "file";
  if (choicesOf(schema)) return "choice";
  if (takesOnly(schema, "number", "integer")) return "number";
  if (takesOnly(schema, "object")) return Object.keys(schema.properties ?? {}).length > 0 ? "group" : "json";
  if (!takesOnly(schema, "array")) return "text";
  const item = schemaAt(schema, 0);
  if (isFile(item)) return "files";
  if (choicesOf(item)) return "choices";
  return takesOnly(item, "object", "array") ? "json" : "lines";
}

function choicesOf(schema: Schema): unknown[] | undefined {
  if (Array.isArray(schema.enum)) return schema.enum;
  return takesOnly(schema, "boolean") ? [true, false] : undefined;
}

/** Whether a schema allows no other types than these, apart from null. */
function takesOnly(schema: Schema, ...allowed: unknown[]): boolean {
  const types = typesOf(schema).filter((type) => type !== "null");
  return types.length > 0 && types.every((type) => allowed.includes(type));
}
