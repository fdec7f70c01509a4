import { useCallback, useEffect, useState } from "preact/hooks";

const REFRESH = 2000;
/** The least pause after an answer, as a multiple of the time that it took. */
const REST = 10;
const LONGEST_REST = 10_000;

class ServerError extends Error {
  /** 0 if there was no answer. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** Keeps the token of the printed link, and takes it out of the address bar. */
export function adoptToken(): void {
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
  /** The last answer, which an error leaves standing. */
  data?: Data;
  error?: ServerError;
  reload(): void;
}

/** Asks again and again, one question at a time, for as long as the tab is in view. */
export function useLive<Data>(path: string, pause = REFRESH): Live<Data> {
  const [answer, setAnswer] = useState<{ path: string; data?: Data; error?: ServerError }>();
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((count) => count + 1), []);
  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    let timer: number | undefined;
    const ask = async (): Promise<void> => {
      const start = performance.now();
      const news = await request(path, { signal })
        .then(async (response) => ({ data: (await response.json()) as Data, error: undefined }))
        .catch((error: ServerError) => ({ error }));
      if (signal.aborted) return;
      setAnswer((last) => ({ ...(last?.path === path && last), path, ...news }));
      // A search of many jobs must not keep the pool busy.
      const wait = Math.max(pause, Math.min(REST * (performance.now() - start), LONGEST_REST));
      if (document.hidden) document.addEventListener("visibilitychange", ask, { once: true, signal });
      else timer = window.setTimeout(ask, wait);
    };
    void ask();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, pause, round]);
  return { ...(answer?.path === path && answer), reload };
}
