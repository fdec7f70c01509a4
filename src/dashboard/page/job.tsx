import { Fragment, type JSX } from "preact";
import { useState } from "preact/hooks";
import type { JobDetail, PaymentView } from "../../pool/admin/admin.js";
import { request, useLive } from "./api.js";
import { Ago, Alert, Card, type Column, Empty, Key, Loaded, Table } from "./components.js";
import { duration, sats } from "./format.js";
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

  async function act(verb: "cancel" | "retry"): Promise<void> {
    if (verb === "cancel" && !confirm("Cancel this job? Its runner is stopped, and its customer gets no result."))
      return;
    setRefusal(undefined);
    await request(`jobs/${id}/${verb}`, { method: "POST" }).catch((error: Error) => setRefusal(error.message));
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
                <button type="button" onClick={() => act(job.finishedAt ? "retry" : "cancel")}>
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
    Took: finishedAt && duration(finishedAt - receivedAt),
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
