import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { FormField, RunnerForm, Trial, TrialEvent } from "../views.js";
import { request, useLive } from "./api.js";
import { Alert, Badge, Card, Empty, Key, Loaded } from "./components.js";

export function TryScreen({ id }: { id?: string }): JSX.Element {
  return (
    <Loaded live={useLive<RunnerForm[]>("forms", 10_000)}>
      {(forms) => {
        const form = forms.find((one) => one.id === id) ?? forms[0];
        if (!form) return <Empty title="No runner to try">Start a node, and its runners appear here.</Empty>;
        return (
          <>
            <div class="toolbar">
              <label>
                Runner
                <select
                  value={form.id}
                  onChange={({ currentTarget }) => location.assign(`#/try/${currentTarget.value}`)}
                >
                  {forms.map((one) => (
                    <option value={one.id}>{one.name}</option>
                  ))}
                </select>
              </label>
            </div>
            <TrialForm key={form.id} form={form} />
          </>
        );
      }}
    </Loaded>
  );
}

function TrialForm({ form }: { form: RunnerForm }): JSX.Element {
  const [events, setEvents] = useState<TrialEvent[]>([]);
  const [running, setRunning] = useState<AbortController>();
  const encrypt = useRef<HTMLInputElement>(null);
  const answer = useRef<HTMLDivElement>(null);
  // On a phone the answer is below the form.
  useEffect(() => {
    if (events.length > 0) answer.current?.scrollIntoView({ block: "nearest" });
  }, [events]);
  useEffect(() => () => running?.abort(), [running]);

  async function send(element: HTMLFormElement): Promise<void> {
    const trial = new AbortController();
    const values = valuesOf(form, new FormData(element));
    const onEvent = (item: TrialEvent): void => setEvents((earlier) => [...earlier, item]);
    setEvents([]);
    setRunning(trial);
    await streamTrial(form.id, { values, encrypt: encrypt.current?.checked ?? true }, trial.signal, onEvent).catch(
      (error: Error) => onEvent({ type: "error", text: trial.signal.aborted ? "Cancelled." : error.message }),
    );
    setRunning(undefined);
  }

  return (
    <div class="halves">
      <Card title={form.name} aside={form.kind && <small>Kind {form.kind}</small>}>
        <form
          class="body fields"
          onSubmit={(event) => {
            event.preventDefault();
            if (!running) void send(event.currentTarget);
          }}
        >
          {form.description && <p>{form.description}</p>}
          {form.error && <Alert>{form.error}</Alert>}
          {form.fields.map((field, index) => (
            <Input field={field} name={`field${index}`} />
          ))}
          <label class="check">
            <input type="checkbox" ref={encrypt} defaultChecked /> Encrypt, so that the relays see no input or result
          </label>
          <div class="buttons">
            <button type="submit" class="primary" aria-disabled={Boolean(running)}>
              Send job
            </button>
            {running && (
              <button type="button" onClick={() => running.abort()}>
                Cancel
              </button>
            )}
          </div>
        </form>
      </Card>
      <Card title="Answer" aside={running && <Badge tone="busy">Waiting</Badge>}>
        <div class="body fields" role="log" ref={answer}>
          {events.length === 0 && !running && (
            <Empty title="Nothing sent yet">The job goes through the pool's relays, as a customer's would.</Empty>
          )}
          {events.map((item) => (
            <TrialLine item={item} />
          ))}
        </div>
      </Card>
    </div>
  );
}

function Input({ field, name }: { field: FormField; name: string }): JSX.Element {
  const { type, required, placeholder, choices } = field;
  const hints = [type === "array" ? "list, one item a line" : type, required && "required"].filter(Boolean);
  const shared = { id: name, name, required };
  return (
    <div class="field">
      <label for={name}>
        {field.name} <small>{hints.join(", ")}</small>
      </label>
      {choices ? (
        <select {...shared}>
          <option value="">{placeholder && `Default (${placeholder})`}</option>
          {choices.map((choice) => (
            <option value={choice}>{choice}</option>
          ))}
        </select>
      ) : type === "number" || type === "integer" ? (
        <input {...shared} placeholder={placeholder} />
      ) : (
        <textarea {...shared} placeholder={placeholder} rows={2} />
      )}
      {field.description && <small>{field.description}</small>}
    </div>
  );
}

function TrialLine({ item }: { item: TrialEvent }): JSX.Element {
  if (item.type === "error") return <Alert>{item.text}</Alert>;
  if (item.type === "result") return <pre>{item.text || "The result is empty."}</pre>;
  if (item.type === "feedback") {
    return (
      <p>
        <Badge tone="busy">{item.status}</Badge> {item.text}
      </p>
    );
  }
  return (
    <p>
      Sent as job{" "}
      <a href={`#/jobs/${item.text}`}>
        <Key value={item.text} />
      </a>
    </p>
  );
}

/** Reads the form's values. Empty fields are left out, so that their defaults apply. */
function valuesOf({ fields }: RunnerForm, entered: FormData): Trial["values"] {
  return fields.flatMap(({ name, type }, index) => {
    const text = String(entered.get(`field${index}`));
    const texts = type === "array" && !text.trimStart().startsWith("[") ? text.split(/\r?\n/) : [text];
    return texts.filter((one) => one.trim()).map((one): [string, string] => [name, one]);
  });
}

async function streamTrial(
  id: string,
  trial: Trial,
  signal: AbortSignal,
  onEvent: (item: TrialEvent) => void,
): Promise<void> {
  const { body } = await request(`forms/${id}`, { method: "POST", body: JSON.stringify(trial), signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) onEvent(JSON.parse(line));
  }
}
