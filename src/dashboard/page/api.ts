import { useCallback, useEffect, useState } from "preact/hooks";

const REFRESH_INTERVAL = 2000;
/** After a response, wait at least this many times as long as it took, up to `MAX_PAUSE`. */
const PAUSE_FACTOR = 10;
const MAX_PAUSE = 10_000;
const POLL_TIMEOUT = 15_000;

/** The list of jobs that was loaded last. Back shows it at once, so that its scroll position can be restored. */
let lastList: { path: string; data: unknown } | undefined;

class ServerError extends Error {
  /** The HTTP status, or 0 if there was no response. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** Saves the token from the link that the pool printed, and removes it from the address bar. */
export function saveToken(): void {
  const [, token] = /^#token=(\w+)/.exec(location.hash) ?? [];
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#/");
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new ServerError("The pool does not answer. Check that it is running.", 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new ServerError(error, response.status);
}

export interface Live<Data> {
  /** The last successful response. It is kept after an error. */
  data?: Data;
  error?: ServerError;
  reload(): void;
}

/** Polls an API path, one request at a time, for as long as the tab is visible. */
export function useLive<Data>(path: string, pause = REFRESH_INTERVAL, timeout = POLL_TIMEOUT): Live<Data> {
  const [answer, setAnswer] = useState<{ path: string; data?: Data; error?: ServerError }>();
  const [reloads, setReloads] = useState(0);
  const reload = useCallback(() => setReloads((count) => count + 1), []);
  useEffect(() => {
    const unmounted = new AbortController();
    const { signal } = unmounted;
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      const start = performance.now();
      const outcome = await request(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]) })
        .then(async (response) => ({ data: (await response.json()) as Data, error: undefined }))
        .catch((error: ServerError) => ({ error }));
      if (signal.aborted) return;
      if ("data" in outcome && path.startsWith("jobs?")) lastList = { path, data: outcome.data };
      setAnswer((last) => ({ ...(last?.path === path && last), path, ...outcome }));
      // Slow requests are repeated less often, so that searching many jobs does not keep the pool busy.
      const wait = Math.max(pause, Math.min(PAUSE_FACTOR * (performance.now() - start), MAX_PAUSE));
      if (document.hidden) document.addEventListener("visibilitychange", poll, { once: true, signal });
      else timer = window.setTimeout(poll, wait);
    };
    void poll();
    return () => {
      unmounted.abort();
      clearTimeout(timer);
    };
  }, [path, pause, timeout, reloads]);
  const data = lastList?.path === path ? (lastList.data as Data) : undefined;
  return { data, ...(answer?.path === path && answer), reload };
}
