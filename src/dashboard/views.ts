/** A runner's inputs, described for the page's form. */
export interface RunnerForm {
  id: string;
  name: string;
  description: string;
  kind: string;
  fields: FormField[];
  /** Set if the runner's schema could not be read. The form then has no fields. */
  error?: string;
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

/** A test job sent from the page. A list input has one entry in `values` for each item. */
export interface Trial {
  values: [name: string, text: string][];
  encrypt: boolean;
}

/** One line of the streamed response to a trial. For `sent`, the text is the job's id. */
export type TrialEvent =
  { type: "sent" | "result" | "error"; text: string } | { type: "feedback"; status: string; text: string };
