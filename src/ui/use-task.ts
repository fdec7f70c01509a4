import { useRef, useState } from "preact/hooks";
import { messageOf } from "../base/errors.js";

export interface PageTask {
  busy: boolean;
  /** Why the last run failed. */
  error?: string;
  /** Starts the work, unless earlier work is still running, so that a double click acts once. */
  run(work: () => Promise<unknown>): void;
}

/** The state of what a button does. */
export function useTask(): PageTask {
  const running = useRef(false);
  const [state, setState] = useState<Omit<PageTask, "run">>({ busy: false });
  function finish(error?: string): void {
    running.current = false;
    setState({ busy: false, error });
  }
  return {
    ...state,
    run(work) {
      if (running.current) return;
      running.current = true;
      setState({ busy: true });
      work().then(
        () => finish(),
        (error: unknown) => finish(messageOf(error)),
      );
    },
  };
}
