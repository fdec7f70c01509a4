import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { PoolSummary } from "../../pool/admin/admin.js";
import { Alert, Badge, Empty, Key, Theme } from "../../ui/components.js";
import { type PageRoute, useRoute } from "../../ui/route.js";
import { saveToken, useLive } from "./api.js";
import { EarningsScreen } from "./earnings.js";
import { JobScreen } from "./job.js";
import { JobsScreen } from "./jobs.js";
import { NodesScreen } from "./nodes.js";
import { OverviewScreen } from "./overview.js";
import { RelaysScreen } from "./relays.js";
import { TryScreen } from "./try.js";

/** A pool that takes longer than this to answer is not shown as live. */
const STATUS_TIMEOUT = 4000;

const VIEWS: { name: string; title: string; show(route: PageRoute, status?: PoolSummary): JSX.Element | null }[] = [
  { name: "", title: "Overview", show: (_, status) => <OverviewScreen status={status} /> },
  {
    name: "jobs",
    title: "Jobs",
    show: ({ id, query }) => (id ? <JobScreen key={id} id={encodeURIComponent(id)} /> : <JobsScreen query={query} />),
  },
  { name: "nodes", title: "Nodes", show: () => <NodesScreen /> },
  { name: "relays", title: "Relays", show: () => <RelaysScreen /> },
  { name: "earnings", title: "Earnings", show: () => <EarningsScreen /> },
  { name: "try", title: "Try", show: () => null },
];

export function App(): JSX.Element {
  const route = useRoute(saveToken);
  const { data: status, error, reload } = useLive<PoolSummary>("status", undefined, STATUS_TIMEOUT);
  const view = VIEWS.find(({ name }) => name === route.view);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${view?.title ?? "Not found"} · OpenAgents pool`;
    // The link that had the keyboard focus may be gone, so move the focus to the new view.
    if (document.activeElement === document.body && status) main.current?.focus({ preventScroll: true });
    if (error) reload();
  }, [route]);
  const locked = error?.status === 401;
  // Once opened, Try is only hidden by other views, so that its job goes on and its form keeps its values.
  const trying = route.view === "try";
  const tried = useRef(false);
  tried.current ||= trying;

  return (
    <>
      <header class="top">
        <div>
          <span class="brand">
            <img src="/icon.svg" width={20} height={20} alt="" /> OpenAgents
            {status && (
              <small class="wide">
                <Key value={status.pubkey} />
              </small>
            )}
          </span>
          <nav>
            {VIEWS.map((one) => (
              <a href={`#/${one.name}`} aria-current={one === view ? "page" : undefined}>
                {one.title}
              </a>
            ))}
          </nav>
          {error ? (
            <Badge tone="bad">{locked ? "Locked" : "Not live"}</Badge>
          ) : (
            status && <Badge tone="good">Live</Badge>
          )}
          <Theme />
        </div>
      </header>
      <main ref={main} tabIndex={-1} aria-label={view?.title}>
        {error && !locked && <Alert>{error.message} This page keeps trying.</Alert>}
        {locked ? (
          <Empty title="This page needs its token">{error.message}</Empty>
        ) : view ? (
          view.show(route, status)
        ) : (
          <Empty title="There is no such page">Pick one above.</Empty>
        )}
        {tried.current && !locked && (
          <div class="stack" hidden={!trying}>
            <TryScreen id={trying ? route.id : undefined} />
          </div>
        )}
      </main>
    </>
  );
}
