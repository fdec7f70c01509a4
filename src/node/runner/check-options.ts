import { SetupError } from "../../base/errors.js";
import { nearestName } from "../../base/nearest.js";

const META_FIELDS = "name id kind description tags tos privacy picture website author prices".split(" ");

/** Throws a SetupError for an option that is not known. Ignoring it would make another runner than its author meant. */
export function checkOptions(runner: unknown, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown === undefined) return;
  const meant = nearestName(unknown, known);
  const guess = meant ? `Did you mean "${meant}"?` : `The options are: ${known.join(", ")}.`;
  const advice = META_FIELDS.includes(unknown) ? `Write it as meta: { ${unknown}: … }.` : guess;
  throw new SetupError(`Runner "${runner}" has no option "${unknown}". ${advice}`);
}
