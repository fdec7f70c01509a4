import { messageOf, SetupError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import type { PlainRequest } from "../client/index.js";
import { blameProvider } from "../template/blame-provider.js";
import { hasFile } from "../template/file-socket.js";
import { inputFromText } from "../template/from-text.js";
import { isOnly, type Schema, schemaAt, schemaOf } from "../template/schema.js";
import type { Sockets } from "../template/sockets.js";
import { openFile } from "./files.js";

/** One input from the command line. One with no name goes to the action's main input. */
type NamedText = readonly [name: string | undefined, text: string];

/** A `--file` option. `text` is its content if that is a text, and otherwise the error that says why it is not. */
type NamedFile = readonly [name: string | undefined, text: string | SetupError, file?: File];

/** The inputs of a command: its `name=value` arguments, and the contents of its `--file` options. */
export interface CommandLineInputs {
  words: readonly string[];
  files: readonly NamedFile[];
}

/** Reads the files that `--file name=path` options name. The path `-` is stdin. */
export async function readFiles(words: readonly string[]): Promise<NamedFile[]> {
  const files: NamedFile[] = [];
  for (const [name, path] of words.map((word) => splitName(word))) {
    const file = await openFile(path);
    files.push([name, await readText(file, path), file]);
  }
  return files;
}

/** Converts the inputs to the types that the action's sockets declare. Throws a SetupError if they do not fit. */
export function actionInput(sockets: Sockets, { words, files }: CommandLineInputs): Record<string, unknown> {
  try {
    const properties = blameProvider(() => schemaOf(sockets, "in")).properties ?? {};
    const names = Object.keys(properties);
    const fileSockets = Object.entries(properties).filter(([, socket]) => hasFile(socket));
    const pairs = words.map((word) => splitName(word, names));
    const attached: Record<string, unknown> = {};
    for (const [given, text, file] of files) {
      const [name, socket] = fileSockets.find(([one]) => one === (given ?? one)) ?? [];
      if (!name || !socket) pairs.push([given, asText(text)]);
      else if (isOnly("array", socket)) attached[name] = [attached[name] ?? [], file].flat();
      else if (attached[name]) throw new SetupError(`Input "${name}" takes one file. Name each file's input.`);
      else attached[name] = file;
    }
    const texts = inputFromText(
      sockets,
      pairs.map(([name, text]) => [name ?? mainSocket(properties), text]),
    );
    const twice = Object.keys(attached).find((name) => Object.hasOwn(texts, name));
    if (twice) throw new SetupError(`Input "${twice}" was given both a file and a text.`);
    return { ...texts, ...attached };
  } catch (cause) {
    throw new SetupError(messageOf(cause), { cause });
  }
}

/**
 * Converts the inputs for a provider that has no template: unnamed texts become `i` tags, and named ones params. An
 * unnamed file that is not a text is uploaded.
 */
export function plainInput({ words, files }: CommandLineInputs): Pick<PlainRequest, "inputs" | "params" | "files"> {
  const uploads: File[] = [];
  const inputs: string[] = [];
  const params = new Map<string, string[]>();
  const all: NamedFile[] = [...words.map((word) => splitName(word)), ...files];
  for (const [name, text, file] of all) {
    if (name !== undefined) params.set(name, [...(params.get(name) ?? []), asText(text)]);
    else if (file && typeof text !== "string") uploads.push(file);
    else inputs.push(asText(text));
  }
  return { inputs, params: Object.fromEntries(params), ...(uploads.length > 0 && { files: uploads }) };
}

export function takesText(socket: Schema): boolean {
  return isOnly("string", isOnly("array", socket) ? schemaAt(socket, 0) : socket);
}

/** The socket that gets an unnamed input: the first free-text one, preferably one without a default. */
function mainSocket(properties: Readonly<Record<string, Schema>>): string {
  const texts = Object.entries(properties).filter(([, socket]) => takesText(socket) && !socket.enum);
  const [name] =
    texts.find(([, socket]) => socket.default === undefined && !hasFile(socket)) ??
    texts.find(([, socket]) => socket.default === undefined) ??
    texts[0] ??
    [];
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

function asText(text: string | SetupError): string {
  if (typeof text !== "string") throw text;
  return text;
}

async function readText(file: File, path: string): Promise<string | SetupError> {
  try {
    if (file.size > LIMITS.resolvedInputBytes) throw new Error(`a text may have ${LIMITS.resolvedInputBytes} bytes`);
    const bytes = new Uint8Array(await file.arrayBuffer());
    // Windows PowerShell writes UTF-16, starting with this byte order mark.
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    return new SetupError(`Cannot read ${path === "-" ? "stdin" : path} as an input: ${messageOf(error)}.`);
  }
}
