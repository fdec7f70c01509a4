/** The sentences that version 4 stored as the reason for a debt, by the code that replaces each. */
const SENTENCES = {
  error: "The job failed.",
  cancelled: "The job was cancelled.",
  expired: "The job expired.",
  refused: "Every relay refused the result.",
  undelivered: "No relay took the result.",
  duplicate: "The job was paid for twice.",
  underpaid: "The payment was less than the price.",
  late: "The payment came after the job had ended.",
};

/**
 * Replaces the sentence in each payment's record by its code. A plain text replacement is safe, and works on both
 * databases: JSON escapes every quote inside a value, so only the field itself can match.
 */
export const DEBT_CODES = Object.entries(SENTENCES)
  .map(([code, sentence]) => {
    const field = `"reason":"${sentence}"`;
    return `update payments set record = replace(record, '${field}', '"reason":"${code}"') where record like '%${field}%'`;
  })
  .join(";");
