import type { Tool } from "@modelcontextprotocol/server";
import { defineRunner, SetupError, type SocketSchema, type Sockets } from "openagents-node";

/** Turns a tool's schemas into sockets. An input that is declared as base64 becomes a file. */
export function socketsOf({ inputSchema, outputSchema }: Tool): Sockets {
  const inputs = propertiesOf(inputSchema).map(([name, socket]) => [
    name,
    isBase64(socket) ? fileSocket(socket) : socket,
  ]);
  const declared = Object.fromEntries(inputs);
  return {
    in: declared,
    required: inputSchema.required?.filter((name) => Object.hasOwn(declared, name)),
    ...(outputSchema && { out: Object.fromEntries(propertiesOf(outputSchema)) }),
  };
}

function propertiesOf({ properties = {}, $defs, definitions }: SocketSchema): [string, SocketSchema][] {
  return Object.entries(properties as Record<string, SocketSchema>).map(([name, schema]) => {
    // A socket's references are resolved within that socket.
    const whole = JSON.stringify(schema).includes('"$ref"') ? { $defs, definitions, ...schema } : schema;
    // A socket cannot have a look-around in a pattern, or refer to itself. The server then checks that part by itself.
    const bare = { type: schema.type, description: schema.description };
    return [name, [whole, withoutPatterns(whole)].find(isUsable) ?? bare];
  });
}

function withoutPatterns(schema: SocketSchema): SocketSchema {
  return JSON.parse(
    JSON.stringify(schema, (key, value) => (key === "pattern" && typeof value === "string" ? undefined : value)),
  );
}

function isUsable(socket: SocketSchema): boolean {
  try {
    defineRunner({ name: "trial", sockets: { in: { socket } }, run() {} }).getTemplate();
    return true;
  } catch (error) {
    if (error instanceof SetupError) return false;
    throw error;
  }
}

function isBase64({ contentEncoding, format }: SocketSchema): boolean {
  return contentEncoding === "base64" || format === "base64" || format === "byte";
}

/** The file travels inside one JSON message, so it is held in memory and must be small. */
function fileSocket({ description, contentMediaType }: SocketSchema): SocketSchema {
  return {
    type: "file",
    description,
    accept: contentMediaType ? [contentMediaType] : undefined,
    maxBytes: 16 * 2 ** 20,
  };
}
