/** A runner's sockets, as the page needs them to make a form. */
export interface RunnerForm {
  id: string;
  name: string;
  description: string;
  kind: string;
  fields: FormField[];
  /** Why it has no fields. */
  fault?: string;
}

export interface FormField {
  name: string;
  /** Its JSON types, such as "string or null". */
  type: string;
  required: boolean;
  description: string;
  placeholder: string;
  choices?: string[];
}

/** A form, filled in. A list's name comes once for each item. */
export interface Trial {
  values: [name: string, text: string][];
  encrypt: boolean;
}

/** One line of the answer to a trial. The text of `sent` is the job's id. */
export type TrialEvent =
  { type: "sent" | "result" | "error"; text: string } | { type: "feedback"; status: string; text: string };
