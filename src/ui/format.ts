const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
] as const;

export function count(value: number): string {
  return value.toLocaleString("en", { maximumFractionDigits: 1 });
}

export function duration(milliseconds: number): string {
  const [size, unit] = UNITS.find(([least]) => milliseconds >= least) ?? [1, "ms"];
  const amount = milliseconds / size;
  return `${amount < 10 && size > 1 ? count(amount) : Math.round(amount)} ${unit}`;
}

export function ago(time: number): string {
  const passed = Date.now() - time;
  const [size, unit] = UNITS.find(([least]) => passed >= least) ?? [];
  return size ? `${Math.floor(passed / size)} ${unit} ago` : "just now";
}

export function timeOfDay(time: number): string {
  return new Date(time).toLocaleTimeString([], { timeStyle: "short" });
}

export function sats(msats: number): string {
  return `${(msats / 1000).toLocaleString("en", { maximumFractionDigits: 3 })} ${msats === 1000 ? "sat" : "sats"}`;
}

export function fileSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1_000_000 ? `${count(bytes / 1000)} kB` : `${count(bytes / 1_000_000)} MB`;
}
