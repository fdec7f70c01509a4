import { SetupError } from "../../base/errors.js";
import { type Format, setting } from "../../base/settings/environment.js";
import { publicKey, wholeNumber } from "../../base/settings/formats.js";
import { MAX_PAGE } from "./admin.js";

export const idPrefix: Format<string> = {
  allowed: "an id in hexadecimal, or its first 4 characters or more",
  parse: (value) => (/^[0-9a-f]{4,64}$/i.test(value) ? value.toLowerCase() : undefined),
};

export const keyPrefix: Format<string> = {
  ...publicKey,
  allowed: `${publicKey.allowed}, or the first 4 hexadecimal characters of one or more`,
  parse: (value) => idPrefix.parse(value) ?? publicKey.parse(value),
};

export const pageSize = wholeNumber(1, MAX_PAGE);

/** Validates one field of a query with a settings parser, so that both give the same error messages. */
export function optionalArgument<Value>(name: string, value: unknown, format: Format<Value>): Value | undefined {
  return setting({ [name]: String(value ?? "") }, name, format);
}

export function requiredArgument<Value>(name: string, value: unknown, format: Format<Value>): Value {
  const parsed = optionalArgument(name, value, format);
  if (parsed === undefined) throw new SetupError(`${name} is missing. It must be ${format.allowed}.`);
  return parsed;
}
