import { POSTGRES_BIN } from "../support/databases.js";

export default function saySkipped() {
  if (POSTGRES_BIN) return;
  const skipped = process.env.TEST_DATABASE_URL ? "that restart it" : "on it";
  console.warn(`PostgreSQL's server is not installed, so the tests ${skipped} are skipped.`);
}
