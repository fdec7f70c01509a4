import { escapeName } from "./expand.js";
import { isOnly, type Schema, schemaAt, schemaOf } from "./schema.js";
import type { Sockets } from "./sockets.js";

/** A template for a runner that gives none. The texts to work on are inputs, and the other sockets are params. */
export function defaultTemplate(sockets: Sockets, runOn: string | undefined): string {
  const all = Object.entries(schemaOf(sockets, "in").properties ?? {});
  const texts = all.filter(([, schema]) => isText(schema) || isTextList(schema));
  // A text with a default is a setting, such as a language, unless there is no other.
  const undefaulted = texts.filter(([, schema]) => schema.default === undefined);
  const inputs = new Set((undefaulted.length > 0 ? undefaulted : texts.slice(0, 1)).map(([name]) => name));

  const tags = all.map(([name, schema]) => {
    const socket = `in.${escapeName(name)}`;
    const input = (value: string): string => `["i", "{{${value}}}", "text", "", ${quote(name)}],`;
    const param = `["param", ${quote(name === "run-on" ? "in.run-on" : name)}, "{{${socket}}}"],`;
    if (!inputs.has(name)) return param;
    if (isText(schema)) return input(socket);
    // The param tells an empty list from an absent one.
    return `{{#${socket}}}${input(".")}{{/${socket}}}{{^${socket}}}${param}{{/${socket}}}`;
  });
  if (runOn !== undefined) tags.unshift(`["param", "run-on", ${quote(runOn)}],`);
  return `{
  "kind": {{meta.kind}},
  "created_at": {{sys.timestamp_seconds}},
  "tags": [
    ${[...tags, `["expiration", "{{sys.expiration_timestamp_seconds}}"]`].join("\n    ")}
  ],
  "content": ""
}`;
}

function isText(schema: Schema): boolean {
  return isOnly("string", schema) && !schema.enum && schema.const === undefined;
}

function isTextList(schema: Schema): boolean {
  return isOnly("array", schema) && isText(schemaAt(schema, 0));
}

/** A JSON string in which mustache finds no tag. */
function quote(text: string): string {
  return JSON.stringify(text).replaceAll("{", "\\u007b");
}
