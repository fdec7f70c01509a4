import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../base/errors.js";
import { toText } from "../base/json.js";
import { type FormControl, type FormField, type FormProblems, formFields, labelOf } from "../template/form-fields.js";
import type { Sockets } from "../template/sockets.js";
import { Alert } from "./components.js";

const HINTS: Partial<Record<FormControl, string>> = { lines: "one item a line", json: "JSON", number: "number" };

interface SocketFormProps {
  sockets: Sockets;
  /** Each new object moves the focus to its first field. */
  problems: FormProblems;
  onSubmit(values: FormData): void;
  /** What follows the fields, such as the submit button. */
  children: ComponentChildren;
}

/** A form for a runner's sockets, whose values `readForm` reads. What was typed survives a change of the sockets. */
export function SocketForm({ sockets, problems, onSubmit, children }: SocketFormProps): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const first = form.current?.querySelector<HTMLElement>('[aria-invalid="true"]');
    (first?.querySelector<HTMLElement>("input, select, textarea") ?? first)?.focus();
  }, [problems]);
  let fields: FormField[];
  try {
    fields = formFields(sockets);
  } catch (error) {
    return <Alert>{messageOf(error)}</Alert>;
  }
  return (
    <form
      ref={form}
      class="fields"
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
    >
      {fields.map((field) => (
        <Field key={field.id} field={field} problems={problems} />
      ))}
      {children}
    </form>
  );
}

function Field({ field, problems }: { field: FormField; problems: FormProblems }): JSX.Element {
  const { id, control, required, schema, accept } = field;
  const hints = [HINTS[control], ...accept, !required && "optional"].filter(Boolean).join(", ");
  const title = (
    <>
      {labelOf(field)} <small>{hints}</small>
    </>
  );
  const notes = (
    <div id={`${id}:notes`} class="notes">
      {problems[id] && <p class="problem">{problems[id]}</p>}
      <small>{toText(schema.description ?? "")}</small>
    </div>
  );
  const state = { "aria-invalid": id in problems, "aria-describedby": `${id}:notes` };
  if (control !== "group" && control !== "choices") {
    return (
      <div class="field">
        <label for={id}>{title}</label>
        <Control field={field} state={state} />
        {notes}
      </div>
    );
  }
  return (
    <fieldset class={control === "group" ? "fields" : "choices"} {...state}>
      <legend>{title}</legend>
      {field.fields.map((one) => (
        <Field key={one.id} field={one} problems={problems} />
      ))}
      {field.choices.map((choice) => (
        <label key={JSON.stringify(choice)} class="check">
          <input type="checkbox" name={id} value={JSON.stringify(choice)} /> {toText(choice)}
        </label>
      ))}
      {notes}
    </fieldset>
  );
}

function Control({ field, state }: { field: FormField; state: object }): JSX.Element {
  const { id, control, required, schema, choices, accept } = field;
  const shared = { id, name: id, "aria-required": required, ...state };
  const sample = schema.default ?? (Array.isArray(schema.examples) ? schema.examples[0] : undefined) ?? "";
  const placeholder = control === "lines" && Array.isArray(sample) ? sample.map(toText).join("\n") : toText(sample);
  switch (control) {
    case "file":
    case "files":
      return <input {...shared} type="file" accept={accept.join()} multiple={control === "files"} />;
    case "choice":
      return (
        <select {...shared}>
          <option value="">{schema.default === undefined ? "Choose…" : `Default (${placeholder})`}</option>
          {choices.map((choice) => (
            <option value={JSON.stringify(choice)}>{toText(choice)}</option>
          ))}
        </select>
      );
    case "number":
      return <input {...shared} placeholder={placeholder} autoComplete="off" />;
    default:
      return <textarea {...shared} placeholder={placeholder} rows={required || control !== "text" ? 3 : 1} />;
  }
}
