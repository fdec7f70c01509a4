import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { JobPage, JobSummary, NodeView } from "../../pool/admin/admin.js";
import { Ago, Card, Empty, Key } from "../../ui/components.js";
import { duration, sats } from "../../ui/format.js";
import { useLive } from "./api.js";
import { type Column, Loaded, Table } from "./components.js";
import { jobsLink } from "./route.js";
import { STATES, State } from "./states.js";

const COLUMNS: Column<JobSummary>[] = [
  {
    title: "Job",
    cell: ({ id }) => (
      <a href={`#/jobs/${id}`}>
        <Key value={id} />
      </a>
    ),
  },
  { title: "State", cell: ({ state }) => <State state={state} /> },
  {
    title: "Runner",
    cell: ({ runner, encrypted }) => (
      <>
        {runner ?? "–"} {encrypted && <small class="wide">encrypted</small>}
      </>
    ),
  },
  { title: "Kind", class: "wide", cell: ({ kind }) => kind },
  { title: "Customer", class: "wide", cell: ({ customer }) => <Key value={customer} /> },
  { title: "Paid", class: "wide number", cell: ({ paidMsats }) => (paidMsats > 0 ? sats(paidMsats) : "–") },
  {
    title: "Took",
    class: "wide number",
    cell: (job) => (job.finishedAt ? duration(job.finishedAt - (job.retriedAt ?? job.receivedAt)) : "–"),
  },
  { title: "Received", class: "number", cell: ({ receivedAt }) => <Ago time={receivedAt} /> },
];

export function JobList({ jobs }: { jobs: JobSummary[] }): JSX.Element {
  return <Table columns={COLUMNS} rows={jobs} keyOf={({ id }) => id} />;
}

export function NoJobs(): JSX.Element {
  return (
    <Empty title="No jobs yet">
      Requests appear here as they arrive. <a href="#/try">Try a runner</a> to send one.
    </Empty>
  );
}

export function JobsScreen({ query }: { query: URLSearchParams }): JSX.Element {
  const live = useLive<JobPage>(`jobs?${query}`);
  const nodes = useLive<NodeView[]>("nodes", 30_000).data ?? [];
  // The list can be paused, since in a busy pool a row would scroll away before it could be read.
  const [frozen, setFrozen] = useState<{ query: URLSearchParams; page?: JobPage }>();
  const paused = frozen?.query === query ? frozen.page : undefined;
  const { before, ...filters } = Object.fromEntries(query);
  const next = (paused ?? live.data)?.next;
  const filtered = Object.keys(filters).length > 0;
  const runners = new Set([...nodes.flatMap((node) => node.runners.map(({ name }) => name)), filters.runner ?? ""]);

  return (
    <>
      <form
        class="toolbar"
        onChange={({ currentTarget }) => location.assign(jobsLink(filtersIn(currentTarget)))}
        onSubmit={(event) => event.preventDefault()}
      >
        <Filter label="State" name="state" value={filters.state}>
          <option value="open">Open</option>
          <option value="finished">Finished</option>
          {Object.entries(STATES).map(([state, { label }]) => (
            <option value={state}>{label}</option>
          ))}
        </Filter>
        <Filter label="Runner" name="runner" value={filters.runner}>
          {[...runners]
            .filter(Boolean)
            .sort()
            .map((name) => (
              <option value={name}>{name}</option>
            ))}
        </Filter>
        <Search label="Job" name="id" value={filters.id} hint="An id, or its start" />
        <Search label="Customer" name="customer" value={filters.customer} hint="A key, or its start" />
      </form>
      <Card
        title={before ? "Older jobs" : "Jobs"}
        aside={
          <span class="buttons">
            {filtered && <a href="#/jobs">Clear filters</a>}
            <PageLink to={before && jobsLink(filters)}>Newest</PageLink>
            <PageLink to={next !== undefined && jobsLink({ ...filters, before: String(next) })}>Older</PageLink>
            <button type="button" onClick={() => setFrozen({ query, page: paused ? undefined : live.data })}>
              {paused ? "Resume" : "Pause"}
            </button>
          </span>
        }
      >
        <Loaded live={{ ...live, data: paused ?? live.data }}>
          {({ jobs }) => {
            if (jobs.length > 0) return <JobList jobs={jobs} />;
            return filtered || before ? <Empty title="No job matches">Try fewer filters.</Empty> : <NoJobs />;
          }}
        </Loaded>
      </Card>
    </>
  );
}

/** A link that stays on the page when it leads nowhere, so that it keeps the keyboard focus. */
function PageLink({ to, children }: { to?: string | false; children: ComponentChildren }): JSX.Element {
  return (
    <a href={to || location.hash} aria-disabled={!to}>
      {children}
    </a>
  );
}

interface Criterion {
  label: string;
  name: string;
  value?: string;
}

function Filter({ label, name, value = "", children }: Criterion & { children: ComponentChildren }): JSX.Element {
  return (
    <label>
      {label}
      <select name={name} value={value}>
        <option value="">Any</option>
        {children}
      </select>
    </label>
  );
}

/** A text filter. What the user is typing survives refreshes, and is replaced when the URL changes. */
function Search({ label, name, value = "", hint }: Criterion & { hint: string }): JSX.Element {
  const [typed, setTyped] = useState(value);
  useLayoutEffect(() => setTyped(value), [value]);
  return (
    <label class="grow">
      {label}
      <input
        name={name}
        value={typed}
        placeholder={hint}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </label>
  );
}

function filtersIn(form: HTMLFormElement): Record<string, string> {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
}
