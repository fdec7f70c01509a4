import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { createWriteStream, existsSync, openAsBlob } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { getMimeType } from "hono/utils/mime";
import {
  defineRunner,
  type InputFile,
  type JobContext,
  type JobRunner,
  type RunnerHost,
  SetupError,
  type Sockets,
} from "openagents-node";
import { CommandLine } from "./command-line.js";
import { checkProgram, killProgram, requireMemoryDir, startProgram, temporaryIn } from "./program.js";
import {
  asText,
  MAX_FILE_BYTES,
  MAX_TEXT_BYTES,
  outputTooLarge,
  type ServiceOptions,
  TEXT_INPUT,
  upTo,
} from "./service.js";
import { splitCommand } from "./split-command.js";

const MAX_LOGGED_BYTES = 64 * 1024;
const SIZE_CHECK_INTERVAL = 100;

/**
 * The argument of `commandRunner`.
 *
 * @example
 * ```ts
 * import type { CommandOptions } from "openagents-node/runners";
 *
 * const options: CommandOptions = { name: "speak", command: "espeak-ng --stdout", outputType: "audio/wav" };
 * ```
 */
export interface CommandOptions extends ServiceOptions {
  /**
   * The program and its arguments, as a list or as a line with a shell's quotes. A whole argument may be `{{name}}` for
   * an input, `{{file:name}}` for a temporary file that holds it, or `{{out:name.ext}}` for the path of the result.
   */
  command: string | readonly string[];
  /** Variables for the program. Of this process's, it gets only `PATH`, `HOME`, the locale and the like. */
  env?: Readonly<Record<string, string>>;
  /** The result's MIME type. With it, the result is a file. */
  outputType?: string;
  /** The most that the result may have. The default is 16 MiB for a text, and 256 MiB for a file. */
  maxOutputBytes?: number;
}

/**
 * Creates a runner that starts a command for each job, with no shell. The inputs that its arguments do not name go to
 * its stdin, its stdout is the result, and its stderr goes to the log.
 *
 * @example
 * ```ts
 * import { commandRunner } from "openagents-node/runners";
 *
 * export const shout = commandRunner({ name: "shout", command: "tr a-z A-Z", price: 5000 });
 * ```
 */
export function commandRunner({
  command,
  env = {},
  outputType,
  maxOutputBytes,
  ...options
}: CommandOptions): JobRunner {
  const [program, ...args] = splitCommand(command);
  const line = new CommandLine(program, args, options.sockets?.in ?? {});
  const named = Object.keys(line.sockets);
  const inputs: NonNullable<Sockets["in"]> = {
    ...(options.sockets?.in ?? (named.length === 0 && TEXT_INPUT)),
    ...line.sockets,
  };
  const piped = Object.keys(inputs).filter((name) => !named.includes(name));
  const pipesFile = piped.some((name) => inputs[name]?.type === "file");
  if (pipesFile && piped.length > 1) {
    throw new SetupError(
      `Runner "${options.name}": a file must be alone on stdin. Name the other inputs in the command.`,
    );
  }
  const type = outputType ?? (line.outputName && (getMimeType(line.outputName) ?? "application/octet-stream"));
  const maxBytes = maxOutputBytes ?? (type ? MAX_FILE_BYTES : MAX_TEXT_BYTES);

  function stdinOf({ input }: JobContext): Iterable<string> | AsyncIterable<Uint8Array> {
    const values = piped.map((name) => [name, input[name]] as const);
    if (values.length > 1) return [JSON.stringify(Object.fromEntries(values))];
    const value = values[0]?.[1];
    return pipesFile && value ? (value as InputFile).stream() : [asText(value)];
  }

  async function run(ctx: JobContext): Promise<string | Blob> {
    // An encrypted job's folder is in memory.
    const folder = ctx.getJob().encrypted ? await ctx.tempDir() : undefined;
    const launch = {
      program,
      args: await line.fill(ctx),
      env: { ...temporaryIn(folder), ...env },
      stdin: stdinOf(ctx),
    };
    if (!type) {
      const bytes = await execute(ctx, launch, (stdout) => buffer(upTo(maxBytes, stdout)));
      return isUtf8(bytes) ? bytes.toString() : new Blob([bytes], { type: "application/octet-stream" });
    }
    const name = line.outputName ?? "result";
    const path = join(await ctx.tempDir(), name);
    await execute(ctx, launch, (stdout) =>
      line.outputName
        ? watchResult(ctx, stdout, path, maxBytes)
        : pipeline(upTo(maxBytes, stdout), createWriteStream(path)),
    );
    if (!existsSync(path)) throw new Error(`${program} wrote no ${name}.`);
    const result = await openAsBlob(path);
    if (result.size > maxBytes) throw outputTooLarge(maxBytes);
    return new File([result], name, { type });
  }

  const sockets: Sockets = {
    ...(type && { out: { output: { type: "file", accept: type.split(";", 1) } } }),
    ...options.sockets,
    in: inputs,
    // An argument cannot be left out, since the ones after it would shift.
    required: [...(options.sockets?.required ?? []), ...named],
  };
  function init(node: RunnerHost): void {
    checkProgram(program, env);
    requireMemoryDir(node, options.name);
  }
  return Object.assign(defineRunner({ ...options, sockets, run }), { init });
}

interface Launch {
  program: string;
  args: string[];
  env: Readonly<Record<string, string>>;
  stdin: Iterable<string> | AsyncIterable<Uint8Array>;
}

/** Runs the program to its end, and returns what `read` made of its stdout. On any failure, its process group is killed. */
async function execute<Output>(
  ctx: JobContext,
  { program, args, env, stdin }: Launch,
  read: (stdout: Readable) => Promise<Output>,
): Promise<Output> {
  ctx.signal.throwIfAborted();
  const child = startProgram(program, args, env);
  // A program may stop reading early. But an input that cannot be fetched must fail the job, not look like a short one.
  const fed = pipeline(stdin, child.stdin).catch((error: NodeJS.ErrnoException) => {
    if (!/^(EPIPE|ERR_STREAM_\w+)$/.test(error.code ?? "")) throw error;
  });
  try {
    const [[code, signal], output] = await Promise.all([
      once(child, "close", { signal: ctx.signal }),
      read(child.stdout),
      logOutput(ctx, child.stderr),
      fed,
    ]);
    if (code !== 0) throw new Error(`${program} ended with ${signal ?? `code ${code}`}.`);
    return output;
  } finally {
    killProgram(child);
    for (const stream of child.stdio) stream?.destroy();
  }
}

/** Logs the stdout of a program that writes its result to a file, and throws as soon as that file is too large. */
async function watchResult(ctx: JobContext, stdout: Readable, path: string, maxBytes: number): Promise<void> {
  const timer = setInterval(async () => {
    const { size } = await stat(path).catch(() => ({ size: 0 }));
    if (size > maxBytes) stdout.destroy(outputTooLarge(maxBytes));
  }, SIZE_CHECK_INTERVAL);
  await logOutput(ctx, stdout).finally(() => clearInterval(timer));
}

/** Logs the start of what a program says. For an encrypted job nothing is logged, since it may quote the input. */
async function logOutput(ctx: JobContext, stream: Readable): Promise<void> {
  let room = ctx.getJob().encrypted ? 0 : MAX_LOGGED_BYTES;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if (room > 0) ctx.getLogger().info({ output: chunk.toString("utf8", 0, room).trimEnd() }, "The command wrote:");
    room -= chunk.length;
  }
}
