import { useRef, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.js";
import type { FormProblems } from "../../template/form-fields.js";
import type { TrialEvent } from "../views.js";
import { request } from "./api.js";

export interface TrialState {
  events: TrialEvent[];
  problems: FormProblems;
  running: boolean;
  send(formId: string, values: FormData): Promise<void>;
  cancel(): void;
}

/** Runs one test job at a time. The pool cancels the job if its response is abandoned. */
export function useTrial(): TrialState {
  const [events, setEvents] = useState<TrialEvent[]>([]);
  const [problems, setProblems] = useState<FormProblems>({});
  const current = useRef<AbortController | undefined>(undefined);

  function add(event: TrialEvent): void {
    if (event.type === "problems") setProblems(event.problems);
    else setEvents((earlier) => [...earlier, event]);
  }

  async function send(formId: string, body: FormData): Promise<void> {
    if (current.current) return;
    current.current = new AbortController();
    const { signal } = current.current;
    setEvents([]);
    setProblems({});
    try {
      for await (const line of linesOf(await request(`forms/${formId}`, { method: "POST", body, signal }))) {
        add(JSON.parse(line));
      }
    } catch (error) {
      add({ type: "error", text: signal.aborted ? "Cancelled." : messageOf(error) });
    }
    current.current = undefined;
    setEvents((all) => [...all]);
  }

  return { events, problems, running: Boolean(current.current), send, cancel: () => current.current?.abort() };
}

async function* linesOf({ body }: Response): AsyncGenerator<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const [first, ...others] = piece.value.split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? "";
    yield* lines;
  }
}
