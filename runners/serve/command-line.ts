import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type InputFile, type JobContext, JobError, SetupError, type SocketSchema } from "openagents-node";
import { asText } from "./service.js";

const PLACEHOLDER = /\{\{\s*(?:(file|out):)?(\w[\w.-]*)\s*\}\}/;
/** Programs take a word that starts with - for an option, and many take one with @ for a file of options. */
const NOT_AN_OPTION = "^([^-@]|$)";
/** Linux takes 128 KiB in one argument. */
const MAX_ARGUMENT_BYTES = 100_000;
const INTERPRETER = /(^|[\\/])((ba|da|z|k|fi)?sh|node|python[\d.]*|perl|ruby|php|pwsh)$/;
/** An interpreter's option whose value is a program's text. */
const CODE_OPTION = /^(-[a-z]*[cer]|-p|--eval|--print|-Command)$/;
/** An option that is too short to hold a script, or a script's name. */
const BARE_OPTION = /^--?[a-z]{0,3}$/i;

/** An argument that is filled in for each job: with a socket's value, a file that holds it, or the result's path. */
interface Placeholder {
  form: "value" | "file" | "out";
  name: string;
  /**
   * Whether `--` comes before it. That allows a negative number but no other dash, since a launcher such as `npm run`
   * takes the `--` for itself, and its program still reads options.
   */
  afterOptions: boolean;
}

type SocketSchemas = Readonly<Record<string, SocketSchema>>;

/** A command's arguments, some of which stand for a customer's values. A value is always exactly one argument. */
export class CommandLine {
  /** The name of the file that the command writes its result to, if it does. */
  readonly outputName: string | undefined;
  /** The sockets that the arguments use. */
  readonly sockets: SocketSchemas;
  readonly #args: readonly (string | Placeholder)[];

  constructor(program: string, args: readonly string[], declared: SocketSchemas) {
    checkNoCode(program, args);
    this.#args = args.map((arg, index) => placeholderIn(arg, args.slice(0, index)) ?? arg);
    const placeholders = this.#args.filter((arg) => typeof arg !== "string");
    const outputs = new Set(placeholders.filter(({ form }) => form === "out").map(({ name }) => name));
    if (outputs.size > 1) throw new SetupError("A command can have one {{out:…}} file, which is its result.");
    [this.outputName] = outputs;
    const inputs = placeholders.filter(({ form }) => form !== "out");
    this.sockets = Object.fromEntries(inputs.map((input) => [input.name, socketFor(input, declared[input.name])]));
  }

  /** Returns the arguments for a job. Throws a JobError for a value that cannot be passed safely. */
  async fill(ctx: JobContext): Promise<string[]> {
    const args: string[] = [];
    for (const arg of this.#args) args.push(typeof arg === "string" ? arg : await this.#fillOne(arg, ctx));
    return args;
  }

  async #fillOne({ form, name, afterOptions }: Placeholder, ctx: JobContext): Promise<string> {
    if (form === "out") return join(await ctx.tempDir(), name);
    if (this.sockets[name]?.type === "file") return (ctx.input[name] as InputFile).path();
    const text = asText(ctx.input[name]);
    if (form === "file") {
      const path = join(await ctx.tempDir(), `input-${name}`);
      await writeFile(path, text);
      return path;
    }
    const isOperand = afterOptions && typeof ctx.input[name] === "number";
    if (!isOperand && !new RegExp(NOT_AN_OPTION).test(text))
      throw new JobError(`Input "${name}" must not start with - or @.`);
    if (text.includes("\0")) throw new JobError(`Input "${name}" must not contain a NUL character.`);
    if (Buffer.byteLength(text) > MAX_ARGUMENT_BYTES)
      throw new JobError(`Input "${name}" may have ${MAX_ARGUMENT_BYTES} bytes.`);
    return text;
  }
}

function placeholderIn(arg: string, before: readonly string[]): Placeholder | undefined {
  const [whole, form = "value", name = ""] = PLACEHOLDER.exec(arg) ?? [];
  if (!whole) return undefined;
  if (whole !== arg) {
    throw new SetupError(
      `${whole} must be a whole argument, as in --voice ${whole}. Inside ${arg}, a value could change the meaning of the rest.`,
    );
  }
  return { form: form as Placeholder["form"], name, afterOptions: before.includes("--") };
}

/** Refuses a command in which a customer would plainly choose the program, or write its code. */
function checkNoCode(program: string, args: readonly string[]): void {
  const words = [program, ...args];
  // With no script, an interpreter runs its stdin.
  const runsStdin = INTERPRETER.test(program) && args.every((arg) => BARE_OPTION.test(arg));
  if (runsStdin || words.some((word, index) => PLACEHOLDER.test(word) && expectsCode(words.slice(0, index)))) {
    throw new SetupError(
      "The command would run a customer's value as code. Name a script, and pass the value to that.",
    );
  }
}

/** Whether the word that follows these is a program, or an interpreter's script. */
function expectsCode(words: readonly string[]): boolean {
  // An interpreter's own options end at its script. The value of -o, as in `bash -o pipefail`, is no script.
  const last = words.findLastIndex(
    (word, index) => !word.startsWith("-") && !/^-[a-z]*o$/.test(words[index - 1] ?? ""),
  );
  if (!INTERPRETER.test(words[last] ?? "")) return words.length === 0;
  // After the first word, an interpreter's name may be a mere value, as in `highlight -l python`.
  return last === 0 || CODE_OPTION.test(words.at(-1) ?? "");
}

function socketFor({ form }: Placeholder, declared?: SocketSchema): SocketSchema {
  const socket = declared ?? { type: form === "file" ? "file" : "string" };
  // In the schema, the rule is announced, and is checked before the customer pays.
  const guarded = form === "value" && socket.type === "string";
  return { ...(guarded && { pattern: NOT_AN_OPTION }), ...socket };
}
