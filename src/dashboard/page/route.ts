import { useEffect, useState } from "preact/hooks";
import { adoptToken } from "./server.js";

/** `#/view/id?query`, so that every view has a link and the back button works. */
export interface Route {
  view: string;
  id?: string;
  query: URLSearchParams;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function jobsLink(filters: Record<string, string>): string {
  return `#/jobs?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}

function currentRoute(): Route {
  adoptToken();
  const [path = "", query] = location.hash.split("?");
  const [, view = "", id] = path.split("/");
  return { view, id: id && encodeURIComponent(id), query: new URLSearchParams(query) };
}
