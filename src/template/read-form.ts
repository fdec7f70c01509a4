import type { ErrorObject } from "ajv";
import { messageOf } from "../base/errors.js";
import { parseJson, toText } from "../base/json.js";
import { blameProvider } from "./blame-provider.js";
import { checkFile, hasFile, rulesOf } from "./file-socket.js";
import { type FormField, type FormProblems, formFields } from "./form-fields.js";
import { fromText } from "./from-text.js";
import { type Schema, schemaAt, typesOf } from "./schema.js";
import { SocketValidator } from "./socket-validator.js";
import type { Sockets } from "./sockets.js";

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "a text",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
};

/**
 * Reads a submitted form into a job's input, and names the problem of every field that has one. An empty field is left
 * out, so that its default applies.
 */
export function readForm(sockets: Sockets, form: FormData): { input: Record<string, unknown>; problems: FormProblems } {
  // Compiled first, so that a fault in the sockets is not shown as a problem with what was typed.
  blameProvider(() => new SocketValidator(sockets, "in"));
  const problems: FormProblems = {};

  function readFields(fields: FormField[]): Record<string, unknown> {
    return Object.fromEntries(
      fields.flatMap((field) => {
        if (field.required || isFilled(field, form)) {
          try {
            return [[field.name, readField(field)]];
          } catch (error) {
            problems[field.id] = messageOf(error);
          }
        }
        return [];
      }),
    );
  }

  function readField(field: FormField): unknown {
    const known = Object.keys(problems).length;
    const value = field.control === "group" ? readFields(field.fields) : enteredValue(field, entriesOf(field, form));
    if (hasFile(field.schema) || Object.keys(problems).length > known) return value;
    const error = new SocketValidator({ in: { value: field.schema } } as Sockets, "in").errorOf("value", value);
    if (error) throw new Error(explain(field, error));
    return value;
  }

  return { input: readFields(formFields(sockets)), problems };
}

function isFilled(field: FormField, form: FormData): boolean {
  return entriesOf(field, form).length > 0 || field.fields.some((one) => isFilled(one, form));
}

/** A file control in which nothing was chosen submits an empty file with no name. */
function entriesOf({ id }: FormField, form: FormData): (string | File)[] {
  return form.getAll(id).filter((entry) => (typeof entry === "string" ? entry.trim() : entry.name));
}

function enteredValue({ control, schema, choices }: FormField, entries: (string | File)[]): unknown {
  if (entries.length === 0) throw new Error("This is required.");
  // Sending a form turns each line break into CRLF.
  const text = String(entries[0]).replaceAll("\r\n", "\n");
  // A choice is submitted as its JSON, so that 1 and "1" stay apart.
  const chosen = entries.map((entry) => choices.find((choice) => JSON.stringify(choice) === entry) ?? entry);
  switch (control) {
    case "file":
      return checkedFile(entries[0], schema);
    case "files":
      return entries.map((entry) => checkedFile(entry, schemaAt(schema, 0)));
    case "choice":
      return text === "null" ? null : chosen[0];
    case "choices":
      return chosen;
    case "lines":
      return linesOf(text).map((line) => typedValue(schemaAt(schema, 0), line));
    case "json":
      if (parseJson(text) === undefined)
        throw new Error("This is not valid JSON. Check its quotes, commas and brackets.");
      return parseJson(text);
    default:
      return typedValue(schema, text);
  }
}

function linesOf(text: string): string[] {
  return text.split("\n").filter((line) => line.trim());
}

/** Where a text is allowed, what was typed stays a text, even if it looks like a number or like JSON. */
function typedValue(schema: Schema, text: string): unknown {
  return typesOf(schema).includes("string") ? text : fromText(schema, text);
}

function checkedFile(entry: string | File | undefined, schema: Schema): File {
  if (typeof entry !== "object") throw new Error("Choose a file.");
  checkFile(entry, rulesOf(schema, entry.name));
  return entry;
}

function explain({ control }: FormField, error: ErrorObject): string {
  const path = error.instancePath.split("/").slice(1);
  const place = path.map((key) => (/^\d+$/.test(key) ? `item ${Number(key) + 1}` : `"${key}"`)).join(", ");
  const subject = place ? (control === "lines" ? place.replace("item", "line") : place) : "this";
  return `${subject.charAt(0).toUpperCase()}${subject.slice(1)} ${ruleOf(error)}.`;
}

function ruleOf({ keyword, params, message }: ErrorObject): string {
  const names = [params.type].flat().flatMap((type) => TYPE_NAMES[type] ?? []);
  const rules: Record<string, string> = {
    type: `must be ${names.join(" or ")}`,
    minimum: `must be at least ${params.limit}`,
    maximum: `must be at most ${params.limit}`,
    exclusiveMinimum: `must be more than ${params.limit}`,
    exclusiveMaximum: `must be less than ${params.limit}`,
    minLength: `must have at least ${params.limit} characters`,
    maxLength: `must have at most ${params.limit} characters`,
    minItems: `must have at least ${params.limit} items`,
    maxItems: `must have at most ${params.limit} items`,
    enum: `must be one of: ${params.allowedValues?.map(toText).join(", ")}`,
    format: `must be a valid ${params.format}`,
    pattern: `must match the pattern ${params.pattern}`,
    required: `needs "${params.missingProperty}"`,
    additionalProperties: `may not have "${params.additionalProperty}"`,
    anyOf: "is in none of the forms that are allowed",
    oneOf: "must be in exactly one of the forms that are allowed",
  };
  return rules[keyword] ?? message ?? "is not allowed";
}
