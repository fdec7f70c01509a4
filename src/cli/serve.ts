import { type Command, Option } from "commander";
import { anyWholeNumber } from "../base/settings/formats.js";
import { command, parsedAs, repeated } from "./command.js";
import type { ServeOptions } from "./serve/from-options.js";

const amount = parsedAs(anyWholeNumber);

export function serveCommand(): Command {
  return command(
    "serve",
    "Sell ready runners, a command, an HTTP API or an MCP server's tools",
    'openagents serve --name shout --exec "tr a-z A-Z" --price 5000 --sandbox',
  )
    .argument("[runners...]", "feed, search, document-retrieval, text-generation or tool-selector")
    .addOption(new Option("--exec <command>", "a command, which is started for each job").conflicts(["http", "mcp"]))
    .addOption(new Option("--http <url>", "an API, to which each job is posted").conflicts("mcp"))
    .option("--mcp <command>", "a command that runs an MCP server on stdio")
    .option("--config <file>", "a JSON file with several services")
    .option("--name <name>", "what customers call the command or API")
    .option("--description <text>", "what it does")
    .option("--price <msats>", "the price of a job, in millisats (default: PRICE_MSATS)", amount)
    .option(
      "--input <name[:type][=default]>",
      "an input of the command or API; may be repeated (default: text)",
      repeated,
    )
    .option("--output-type <type>", "the MIME type of the command's result, which is then a file")
    .option("--tools <names>", "the MCP tools to serve, separated by commas, or all")
    .option("--show-errors", "tell customers the text of an MCP tool's error, which may hold a secret")
    .option("--env <name>", "a variable to pass on to the command; may be repeated", repeated)
    .option(
      "--header <line>",
      "a header for the API, as in 'Authorization: Bearer $API_KEY'; may be repeated",
      repeated,
    )
    .option("--concurrency <count>", "how many jobs run at once (default: 1)", amount)
    .option("--timeout <seconds>", "how long a job may run (default: 900)", amount)
    .option("--sandbox", "try it on loopback, with a sample job and play money")
    .action(async (ready: string[], options: ServeOptions) => {
      const { serve } = await import("./serve/serve.js");
      await serve(ready, options);
    });
}
