import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./processes.js";

const BLOCK = /^( *)```(?:ts|typescript)\b(.*)\n([\s\S]*?)^\1```/gm;

/** Returns a page's TypeScript blocks that are whole modules. Blocks that open with "```ts fragment" are skipped. */
export function examplesIn(page: string) {
  const text = readFileSync(join(ROOT, page), "utf8").replaceAll("\r\n", "\n");
  return [...text.matchAll(BLOCK)]
    .filter(([, , marker]) => marker?.trim() !== "fragment")
    .map(({ 3: code = "", index }) => ({ code, line: text.slice(0, index).split("\n").length + 1 }));
}
