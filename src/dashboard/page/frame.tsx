import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { PoolSummary } from "../../pool/admin/admin.js";
import { Earnings } from "./earnings.js";
import { Job } from "./job.js";
import { Jobs } from "./jobs.js";
import { Nodes } from "./nodes.js";
import { Overview } from "./overview.js";
import { Alert, Badge, Empty, Key } from "./parts.js";
import { Relays } from "./relays.js";
import { type Route, useRoute } from "./route.js";
import { useLive } from "./server.js";
import { Try } from "./try.js";

const VIEWS: { name: string; title: string; show(route: Route, status?: PoolSummary): JSX.Element }[] = [
  { name: "", title: "Overview", show: (_, status) => <Overview status={status} /> },
  { name: "jobs", title: "Jobs", show: ({ id, query }) => (id ? <Job key={id} id={id} /> : <Jobs query={query} />) },
  { name: "nodes", title: "Nodes", show: () => <Nodes /> },
  { name: "relays", title: "Relays", show: () => <Relays /> },
  { name: "earnings", title: "Earnings", show: () => <Earnings /> },
  { name: "try", title: "Try", show: ({ id }) => <Try id={id} /> },
];

export function Frame(): JSX.Element {
  const route = useRoute();
  const { data: status, error, reload } = useLive<PoolSummary>("status");
  const view = VIEWS.find(({ name }) => name === route.view);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${view?.title ?? "Not found"} · OpenAgents pool`;
    // The link that was followed may be gone, and the keyboard's place with it.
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
