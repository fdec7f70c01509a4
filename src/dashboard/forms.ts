import { hash } from "node:crypto";
import { messageOf } from "../base/errors.js";
import { toText } from "../base/json.js";
import { isOnly, type Schema, schemaOf, typesOf } from "../template/schema.js";
import type { ActionTemplate } from "../template/template.js";
import type { FormField, RunnerForm } from "./views.js";

/** An id for an action's form, which is the same on every node that offers the action. */
export function formId(action: ActionTemplate): string {
  return hash("sha256", JSON.stringify(action)).slice(0, 16);
}

/**
 * Turns an action's input schema into plain form fields. The page cannot do this itself: schemas are compiled to code,
 * which its content security policy forbids.
 */
export function formOf(action: ActionTemplate): RunnerForm {
  const { name, id, description, kind } = action.meta;
  const about = { id: formId(action), name: toText(name || id), description: toText(description), kind: toText(kind) };
  try {
    const { properties = {}, required = [] } = schemaOf(action.sockets, "in");
    const fields = Object.entries(properties).map(([key, socket]) => fieldOf(key, socket, required.includes(key)));
    return { ...about, fields };
  } catch (error) {
    return { ...about, fields: [], error: messageOf(error) };
  }
}

function fieldOf(name: string, socket: Schema, required: boolean): FormField {
  const choices = Array.isArray(socket.enum) ? socket.enum : isOnly("boolean", socket) ? [true, false] : undefined;
  const [example] = Array.isArray(socket.examples) ? socket.examples : [];
  return {
    name,
    required,
    type: [...new Set(typesOf(socket))].join(" or "),
    description: toText(socket.description ?? socket.title),
    placeholder: toText(socket.default ?? example),
    choices: choices?.map(toText),
  };
}
