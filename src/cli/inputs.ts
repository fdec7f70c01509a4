import { createReadStream } from "node:fs";
import { messageOf, SetupError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import type { PlainRequest } from "../client/index.js";
import { inputFromText } from "../template/from-text.js";
import { isOnly, type Schema, schemaAt, schemaOf } from "../template/schema.js";
import type { Sockets } from "../template/sockets.js";

/** One input from the command line. One with no name goes to the action's main input. */
type NamedText = readonly [name: string | undefined, text: string];

/** The inputs of a command: its `name=value` arguments, and the contents of its `--file` options. */
export interface CommandLineInputs {
  words: readonly string[];
  files: readonly NamedText[];
}

/** Reads the files that `--file name=path` options name. The path `-` is stdin. */
export async function readFiles(words: readonly string[]): Promise<NamedText[]> {
  const pairs: NamedText[] = [];
  for (const [name, path] of words.map((word) => splitName(word))) pairs.push([name, await readText(path)]);
  return pairs;
}

/** Converts the inputs to the types that the action's sockets declare. Throws a SetupError if they do not fit. */
export function actionInput(sockets: Sockets, { words, files }: CommandLineInputs): Record<string, unknown> {
  try {
    const properties = schemaOf(sockets, "in").properties ?? {};
    const names = Object.keys(properties);
    const pairs = [...words.map((word) => splitName(word, names)), ...files];
    return inputFromText(
      sockets,
      pairs.map(([name, text]) => [name ?? mainSocket(properties), text]),
    );
  } catch (cause) {
    throw new SetupError(messageOf(cause), { cause });
  }
}

/** Converts the inputs for a provider that has no template: unnamed texts become `i` tags, and named ones params. */
export function plainInput({ words, files }: CommandLineInputs): Pick<PlainRequest, "inputs" | "params"> {
  const inputs: string[] = [];
  const params = new Map<string, string[]>();
  for (const [name, text] of [...words.map((word) => splitName(word)), ...files]) {
    if (name === undefined) inputs.push(text);
    else params.set(name, [...(params.get(name) ?? []), text]);
  }
  return { inputs, params: Object.fromEntries(params) };
}

export function takesText(socket: Schema): boolean {
  return isOnly("string", isOnly("array", socket) ? schemaAt(socket, 0) : socket);
}

/** The socket that gets an unnamed input: the first free-text one, preferably one without a default. */
function mainSocket(properties: Readonly<Record<string, Schema>>): string {
  const texts = Object.entries(properties).filter(([, socket]) => takesText(socket) && !socket.enum);
  const [name] = texts.find(([, socket]) => socket.default === undefined) ?? texts[0] ?? [];
  if (name !== undefined) return name;
  const names = Object.keys(properties).join(", ");
  throw new SetupError(names ? `Write each input as name=value. The inputs are: ${names}.` : "No inputs are taken.");
}

/** Splits `name=value`. A sentence or a URL that merely contains `=` stays whole. */
function splitName(word: string, known: readonly string[] = []): NamedText {
  const at = word.indexOf("=");
  const name = word.slice(0, Math.max(0, at));
  return at > 0 && (known.includes(name) || /^[\w-]+$/.test(name)) ? [name, word.slice(at + 1)] : [undefined, word];
}

async function readText(path: string): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      length += chunk.length;
      if (length > LIMITS.requestBytes) throw new Error(`a request may have ${LIMITS.requestBytes} bytes`);
      chunks.push(chunk);
    }
    const bytes = Buffer.concat(chunks);
    // Windows PowerShell writes UTF-16, starting with this byte order mark.
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new SetupError(`Cannot read ${path === "-" ? "stdin" : path} as an input: ${messageOf(error)}.`);
  }
}
