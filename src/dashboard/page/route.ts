export function jobsLink(filters: Record<string, string>): string {
  return `#/jobs?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}
