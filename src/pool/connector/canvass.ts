import { type Clock, SECOND, sleep } from "../../base/clock.js";

const PATIENCE = 5 * SECOND;
const PATIENCE_AFTER_FIRST = SECOND;

/** The answers of those relays that give one in time. Once one has answered, a dead one holds the rest up but briefly. */
export async function canvass<Answer>(questions: readonly Promise<Answer>[], clock: Clock): Promise<Answer[]> {
  const answers: Answer[] = [];
  const over = new AbortController();
  const collect = async (question: Promise<Answer>): Promise<void> => {
    answers.push(await question);
    if (answers.length === 1) void sleep(clock, PATIENCE_AFTER_FIRST, over.signal).then(() => over.abort());
  };
  void Promise.allSettled(questions.map(collect)).then(() => over.abort());
  await sleep(clock, PATIENCE, over.signal);
  over.abort();
  return [...answers];
}
