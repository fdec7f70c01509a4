import { dataFor, hyphenate, type ReadableRequest } from "./request-reader.js";
import { isOnly } from "./schema.js";
import type { TagSlot } from "./slots.js";

/**
 * Moves each value of a request to the tag that the template has for it. A template that is made from sockets chooses
 * between a param and a marked input by itself, and a customer who follows NIP-90's list of kinds cannot know which.
 */
export function inTemplateForm(request: ReadableRequest, slots: readonly TagSlot[]): ReadableRequest {
  if (slots.every((slot) => slot.bindings.length === 0 || isGiven(slot, request))) return request;
  const declares = (tag: TagSlot["tag"], name: string): boolean =>
    slots.some((slot) => slot.tag === tag && hyphenate(slot.name) === hyphenate(name));
  const input = [...request.input];
  const param = [...request.param];

  for (const { name } of slots.filter((slot) => slot.tag === "i" && !isGiven(slot, request))) {
    const values = request.param.filter(({ key }) => hyphenate(key) === hyphenate(name) && !declares("param", key));
    input.push(...values.flatMap(({ value }) => value.map((data) => ({ data, type: "text", marker: name }))));
  }
  const unfilledTexts = slots.filter(({ tag, name }) => tag === "i" && !input.some(({ marker }) => marker === name));
  for (const slot of slots.filter(
    (slot) => slot.tag === "param" && !isGiven(slot, request) && !declares("i", slot.name),
  )) {
    const [binding] = slot.bindings;
    if (!binding) continue;
    const marked = request.input.filter(({ marker }) => marker === slot.name && marker !== "");
    // An unmarked event goes to an object socket if no text socket is left to take it.
    const takesEvent = marked.length === 0 && unfilledTexts.length === 0 && isOnly("object", binding.schema);
    const spare = takesEvent ? input.findIndex(({ type, marker }) => type === "event" && marker === "") : -1;
    const found = spare < 0 ? marked : input.splice(spare, 1);
    if (found.length > 0) param.push({ key: slot.name, value: found.map((one) => dataFor(binding.schema, one)) });
  }
  return { ...request, input, param };
}

function isGiven({ tag, name }: TagSlot, { input, param }: ReadableRequest): boolean {
  return tag === "i"
    ? input.some(({ marker }) => marker === name)
    : param.some(({ key }) => hyphenate(key) === hyphenate(name));
}
