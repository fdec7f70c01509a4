import { SECOND } from "../../src/base/clock.js";

interface Entry {
  /** Milliseconds since the start of the run. */
  at: number;
  source: string;
  text: string;
}

const FAULT = "fault";
/** A fault that began this long before a job's first entry may still have been in force. */
const FAULT_LEAD = 15 * SECOND;

/** All that the programs wrote, the customers saw and the faults did, in one order and by one clock. */
export class History {
  readonly #entries: Entry[] = [];
  readonly #start = performance.now();

  note(source: string, text: string) {
    this.#entries.push({ at: performance.now() - this.#start, source, text });
  }

  noteFault(text: string) {
    this.note(FAULT, text);
  }

  /** Returns the entries that name a job, among the faults of that time. */
  of(job: string) {
    const own = new Set(this.#entries.filter(({ text }) => text.includes(job)));
    const [first = 0, last = 0] = [0, -1].map((index) => [...own].at(index)?.at);
    const isNear = ({ at, source }: Entry) => source === FAULT && at > first - FAULT_LEAD && at < last + FAULT_LEAD;
    return format(this.#entries.filter((entry) => own.has(entry) || isNear(entry))).replaceAll(job, job.slice(0, 8));
  }

  toString() {
    return format(this.#entries);
  }
}

function format(entries: Entry[]) {
  return entries.map(({ at, source, text }) => `${(at / SECOND).toFixed(3).padStart(9)} ${source}: ${text}`).join("\n");
}
