import { base64 } from "@scure/base";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { RelayView } from "../../pool/admin/admin.js";
import { Alert, Badge, Card, Empty, Key } from "../../ui/components.js";
import { InvoiceView } from "../../ui/invoice-view.js";
import { extensionWallet, playWallet } from "../../ui/page-wallet.js";
import { ResultView } from "../../ui/result-view.js";
import { SocketForm } from "../../ui/socket-form.js";
import type { RunnerForm, TrialEvent } from "../views.js";
import { request, useLive } from "./api.js";
import { Loaded } from "./components.js";
import { type TrialState, useTrial } from "./use-trial.js";

/** Without an `id`, it stays with the runner that it last showed. */
export function TryScreen({ id }: { id?: string }): JSX.Element {
  const live = useLive<RunnerForm[]>("forms");
  const relays = useLive<RelayView[]>("relays").data;
  const trial = useTrial();
  const shown = useRef<RunnerForm | undefined>(undefined);

  return (
    <Loaded live={live}>
      {(forms) => {
        const wanted = id ?? shown.current?.id ?? forms[0]?.id;
        // A runner that is no longer listed keeps its form, since it may only be restarting.
        const gone = shown.current && shown.current.id === wanted ? { ...shown.current, online: false } : undefined;
        const form = forms.find((one) => one.id === wanted) ?? gone;
        shown.current = form;
        if (!form && forms.length === 0) {
          return <Empty title="No runner to try">Start a node, and its runners appear here.</Empty>;
        }
        return (
          <>
            <RunnerSelect forms={forms} chosen={form} />
            {!form && <Empty title="No node offers this runner">Pick another above.</Empty>}
            {form?.online === false && (
              <Alert>This runner's node is not connected. A job waits until it is back.</Alert>
            )}
            {form?.online && relays?.every(({ connected }) => !connected) && (
              <Alert>The pool is connected to none of its relays, so no job or answer gets through.</Alert>
            )}
            {form && (
              <div class="halves">
                <TrialForm key={form.id} form={form} trial={trial} />
                <Answer trial={trial} />
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function RunnerSelect({ forms, chosen }: { forms: RunnerForm[]; chosen?: RunnerForm }): JSX.Element {
  return (
    <div class="toolbar">
      <label>
        Runner
        <select
          value={chosen?.id ?? ""}
          onChange={({ currentTarget }) => location.assign(`#/try/${currentTarget.value}`)}
        >
          {(!chosen || forms.includes(chosen) ? forms : [...forms, chosen]).map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </label>
    </div>
  );
}

function TrialForm({ form, trial }: { form: RunnerForm; trial: TrialState }): JSX.Element {
  return (
    <Card title={form.name} aside={form.kind && <small>Kind {form.kind}</small>}>
      <div class="body fields">
        <p hidden={!form.description}>{form.description}</p>
        <SocketForm sockets={form.sockets} problems={trial.problems} onSubmit={(values) => trial.send(form.id, values)}>
          <label class="check">
            <input type="checkbox" name="encrypt" defaultChecked /> Encrypt, so that the relays see no input or result
          </label>
          <div class="buttons">
            <button type="submit" class="primary" aria-disabled={trial.running}>
              Send job
            </button>
            {trial.running && (
              <button type="button" onClick={trial.cancel}>
                Cancel
              </button>
            )}
          </div>
        </SocketForm>
      </div>
    </Card>
  );
}

function Answer({ trial: { events, running } }: { trial: TrialState }): JSX.Element {
  const log = useRef<HTMLDivElement>(null);
  // On a phone the answer is below the form.
  useEffect(() => {
    if (events.length > 0) log.current?.scrollIntoView({ block: "nearest" });
  }, [events.length]);
  const status = events.findLast((event) => event.type === "feedback")?.status;
  const asked = events.findLast((event) => event.type === "invoice");
  const unpaid = running && status === "payment-required" ? asked : undefined;
  return (
    <Card title="Answer" aside={running && <Badge tone="busy">{unpaid ? "Awaiting payment" : "Waiting"}</Badge>}>
      <div class="body fields" role="log" ref={log}>
        {events.length === 0 && !running && (
          <Empty title="Nothing sent yet">The job goes through the pool's relays, as a customer's would.</Empty>
        )}
        {events.map((event) => (
          <TrialLine event={event} />
        ))}
        {unpaid && (
          <InvoiceView invoice={unpaid.invoice} wallet={unpaid.play ? playWallet(request) : extensionWallet()} />
        )}
      </div>
    </Card>
  );
}

function TrialLine({ event }: { event: TrialEvent }): JSX.Element | null {
  const file = useMemo(
    () =>
      event.type === "file" && new File([base64.decode(event.base64).slice()], event.name, { type: event.mediaType }),
    [event],
  );
  if (file) return <ResultView result={file} />;
  switch (event.type) {
    case "error":
      return <Alert>{event.text}</Alert>;
    case "result":
      return <ResultView result={event.text} />;
    case "feedback":
      return (
        <p>
          <Badge tone="busy">{event.status}</Badge> {event.text}
        </p>
      );
    case "sent":
      return (
        <p>
          Sent as job{" "}
          <a href={`#/jobs/${event.text}`}>
            <Key value={event.text} />
          </a>
        </p>
      );
    default:
      return null;
  }
}
