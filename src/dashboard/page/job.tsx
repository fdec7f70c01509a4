import { Fragment, type JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JobDetail, PaymentView } from "../../pool/admin/admin.js";
import { Ago, Alert, Card, Empty, Key } from "../../ui/components.js";
import { duration, sats } from "../../ui/format.js";
import { request, useLive } from "./api.js";
import { type Column, Loaded, Table } from "./components.js";
import { jobsLink } from "./route.js";
import { STATES, State } from "./states.js";

const PAYMENT_COLUMNS: Column<PaymentView>[] = [
  { title: "Invoice", cell: ({ hash }) => <Key value={hash} /> },
  { title: "State", cell: ({ state, reason }) => (reason ? `${state}: ${reason}` : state) },
  { title: "Amount", class: "number", cell: ({ msats }) => sats(msats) },
];

export function JobScreen({ id }: { id: string }): JSX.Element {
  const live = useLive<JobDetail>(`jobs/${id}`);
  const [refusal, setRefusal] = useState<string>();

  // The button does nothing from a click until the job's new state is shown.
  const stage = useRef<"idle" | "sending" | "sent">("idle");
  useLayoutEffect(() => {
    if (stage.current === "sent") stage.current = "idle";
  }, [live.data, live.error]);

  async function act(job: JobDetail, click: MouseEvent): Promise<void> {
    // By the second click of a double click, Retry may have become Cancel.
    if (click.detail > 1 || stage.current !== "idle") return;
    const warning = warningFor(job);
    if (warning && !confirm(warning)) return;
    stage.current = "sending";
    setRefusal(undefined);
    const path = `jobs/${id}/${job.finishedAt ? "retry" : "cancel"}`;
    await request(path, { method: "POST" }).catch((error: Error) => setRefusal(error.message));
    stage.current = "sent";
    live.reload();
  }

  return (
    <Loaded live={live}>
      {(job) => (
        <>
          <div class="toolbar">
            <h1>Job {job.id.slice(0, 8)}</h1>
            <State state={job.state} />
            <span class="buttons">
              {job.state !== "result" && job.state !== "delivering" && (
                <button type="button" onClick={(click) => act(job, click)}>
                  {job.finishedAt ? "Retry job" : "Cancel job"}
                </button>
              )}
            </span>
          </div>
          {refusal && <Alert>{refusal}</Alert>}
          <div class="halves">
            <div class="stack">
              <Facts job={job} />
              <Timeline job={job} />
            </div>
            <div class="stack">
              <Content job={job} />
              {job.payments.length > 0 && (
                <Card title="Payments">
                  <Table columns={PAYMENT_COLUMNS} rows={job.payments} keyOf={({ hash }) => hash} />
                </Card>
              )}
            </div>
          </div>
        </>
      )}
    </Loaded>
  );
}

/** What to confirm before an open job is cancelled, or a finished one retried. */
function warningFor({ finishedAt, payments }: JobDetail): string | undefined {
  if (!finishedAt) return "Cancel this job? Its runner is stopped, and its customer gets no result.";
  const owed = payments.reduce((total, { state, msats }) => total + (state === "owed" ? msats : 0), 0);
  if (owed === 0) return undefined;
  return (
    `Retry this paid job? You owe its customer ${sats(owed)}. A retry calls off the refund, and if its result is ` +
    "delivered, you keep the price, even if the customer has stopped waiting. If it fails again, the money is owed again."
  );
}

function Facts({ job }: { job: JobDetail }): JSX.Element {
  const { id, customer, runner, node, receivedAt, finishedAt } = job;
  const facts = {
    Id: <code>{id}</code>,
    Customer: (
      <a href={jobsLink({ customer })}>
        <code>{customer}</code>
      </a>
    ),
    Kind: job.kind,
    Runner: runner && <a href={jobsLink({ runner })}>{runner}</a>,
    Node: node && <Key value={node} />,
    Received: <Ago time={receivedAt} />,
    Took: finishedAt && duration(finishedAt - (job.retriedAt ?? receivedAt)),
    Expires: !finishedAt && new Date(job.expiresAt).toLocaleString(),
  };
  return (
    <Card title="Details">
      <dl class="body facts">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <Fragment key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </Fragment>
            ),
        )}
      </dl>
    </Card>
  );
}

function Timeline({ job: { timeline, omitted, receivedAt } }: { job: JobDetail }): JSX.Element {
  return (
    <Card title="Timeline" aside={omitted > 0 && <small>{omitted} steps in the middle are left out</small>}>
      <ol class="body timeline">
        {timeline.map(({ time, event, state, runner, node }) => (
          <li class={state ? STATES[state].tone : "quiet"}>
            <span>
              {event} <small>{runner && `${runner} on ${node}`}</small>
            </span>
            <small title={new Date(time).toISOString()}>+{duration(time - receivedAt)}</small>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Content({ job: { content, state } }: { job: JobDetail }): JSX.Element {
  if (!content) {
    return (
      <Card title="Content">
        <Empty title="This job is encrypted">Its input and its answer are not shown here.</Empty>
      </Card>
    );
  }
  const texts = [
    ...content.input.map(({ type, marker, data, ref }) => [
      marker && marker !== type ? `${marker} (${type})` : type,
      data || ref,
    ]),
    ...content.param.map(({ key, value }) => [`param ${key}`, value.join("\n")]),
  ];
  return (
    <>
      <Card title="Input">
        <div class="body fields">
          {texts.length === 0 && <small>The request has none.</small>}
          {texts.map(([label, text]) => (
            <div class="field">
              <small>{label}</small>
              <pre>{text}</pre>
            </div>
          ))}
        </div>
      </Card>
      {content.answer !== undefined && (
        <Card title={state === "result" || state === "delivering" ? "Result" : "Error"}>
          <div class="body">
            <pre>{content.answer}</pre>
          </div>
        </Card>
      )}
    </>
  );
}
