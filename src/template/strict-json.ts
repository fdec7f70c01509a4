import { isOnly, type Schema, schemaAt } from "./schema.js";

const TAG = String.raw`\{\{\{[^{}]*\}\}\}|\{\{[^{}]*\}\}`;
const quoted = (quote: string): string => String.raw`${quote}(?:\\.|[^\\${quote}])*${quote}?`;
const COMMENT = String.raw`//[^\n]*|/\*.*?(?:\*/|$)`;
const TOKEN = new RegExp([TAG, quoted('"'), quoted("'"), COMMENT, String.raw`\s+|[\w$.+-]+|.`].join("|"), "gs");

/** A list or object whose closing bracket has not been reached yet. */
interface Container {
  /** How many mustache sections were open at its opening bracket. */
  readonly depth: number;
  /**
   * The token positions of the commas and items that follow its last unconditional item, that is, one outside any
   * section. Undefined until there is such an item.
   */
  tail?: { readonly commas: number[]; readonly items: number[] };
  expectsItem: boolean;
}

/**
 * Rewrites a lenient template (comments, trailing commas, single quotes, bare keys) so that plain mustache renders it
 * to strict JSON, which other clients need. The caller checks that the meaning is unchanged.
 */
export function toStrictJson(template: string, input: Schema): string {
  const source = template.trim().match(TOKEN) ?? [];
  const tokens: string[] = [...source];
  const sections: string[] = [];
  const containers: Container[] = [];
  for (const [at, token] of source.entries()) {
    const container = containers.at(-1);
    if (/^\/[/*]/.test(token)) tokens[at] = "";
    else if (/^\{\{\s*[#^]/.test(token)) sections.push(token.replace(/[\s{}]/g, ""));
    else if (/^\{\{\s*\//.test(token)) sections.pop();
    else if (token === "]" || token === "}") {
      // Move the comma of each conditional item in front of it, so that no trailing comma is left whichever items are
      // rendered.
      const tail = containers.pop()?.tail;
      for (const comma of tail?.commas ?? []) tokens[comma] = "";
      for (const item of tail?.items ?? []) tokens[item] = `,${tokens[item]}`;
    } else if (token === "," && container) {
      container.tail?.commas.push(at);
      container.expectsItem = true;
    } else if (!/^(\s|\{\{\s*!)/.test(token)) {
      if (container?.expectsItem) {
        if (sections.length === container.depth) container.tail = { commas: [], items: [] };
        else container.tail?.items.push(at);
        container.expectsItem = false;
      }
      if (token === "[" || token === "{") containers.push({ depth: sections.length, expectsItem: true });
      const isBareKey = /^[\w$]+$/.test(token) && source[at + 1] === ":";
      const text = isBareKey ? `"${token}"` : doubleQuoted(token);
      tokens[at] = loopsOverStrings(sections.at(-1), input) ? forStringItems(text) : text;
    }
  }
  return tokens.join("");
}

function doubleQuoted(token: string): string {
  if (!token.startsWith("'")) return token;
  return `"${token.slice(1, -1).replace(/\\.|"/gs, (found) => ({ '"': '\\"', "\\'": "'" })[found] ?? found)}"`;
}

function loopsOverStrings(section: string | undefined, input: Schema): boolean {
  return !!section?.startsWith("#in.") && isOnly("string", schemaAt(schemaAt(input, section.slice(4)), 0));
}

/**
 * Rewrites `{{value}}` and `{{type}}` to work for both string and object items. Plain mustache finds neither name in a
 * string.
 */
function forStringItems(token: string): string {
  return token
    .replace(/^"(\{{2,3}&?\s*value\s*\}{2,3})"$/, '"$1{{^value}}{{.}}{{/value}}"')
    .replace(/^"(\{{2,3}&?\s*type\s*\}{2,3})"$/, '"$1{{^type}}text{{/type}}"');
}
