import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { PoolSummary } from "../../pool/admin/admin.js";
import { useLive } from "./api.js";
import { Alert, Badge, Empty, Key } from "./components.js";
import { EarningsScreen } from "./earnings.js";
import { JobScreen } from "./job.js";
import { JobsScreen } from "./jobs.js";
import { NodesScreen } from "./nodes.js";
import { OverviewScreen } from "./overview.js";
import { RelaysScreen } from "./relays.js";
import { type PageRoute, useRoute } from "./route.js";
import { TryScreen } from "./try.js";

const VIEWS: { name: string; title: string; show(route: PageRoute, status?: PoolSummary): JSX.Element }[] = [
  { name: "", title: "Overview", show: (_, status) => <OverviewScreen status={status} /> },
  {
    name: "jobs",
    title: "Jobs",
    show: ({ id, query }) => (id ? <JobScreen key={id} id={id} /> : <JobsScreen query={query} />),
  },
  { name: "nodes", title: "Nodes", show: () => <NodesScreen /> },
  { name: "relays", title: "Relays", show: () => <RelaysScreen /> },
  { name: "earnings", title: "Earnings", show: () => <EarningsScreen /> },
  { name: "try", title: "Try", show: ({ id }) => <TryScreen id={id} /> },
];

export function App(): JSX.Element {
  const route = useRoute();
  const { data: status, error, reload } = useLive<PoolSummary>("status");
  const view = VIEWS.find(({ name }) => name === route.view);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${view?.title ?? "Not found"} · OpenAgents pool`;
    // The link that had the keyboard focus may be gone, so move the focus to the new view.
    if (document.activeElement === document.body && status) main.current?.focus({ preventScroll: true });
    if (error) reload();
  }, [route]);
  const locked = error?.status === 401;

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
        ) : (
          (view?.show(route, status) ?? <Empty title="There is no such page">Pick one above.</Empty>)
        )}
      </main>
    </>
  );
}

function Theme(): JSX.Element {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "auto");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={({ currentTarget }) => setTheme(currentTarget.value)}>
      <option value="auto">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
