import { useEffect, useState } from "preact/hooks";
import { saveToken } from "./api.js";

/** The location in the URL's fragment, `#/view/id?query`, so that every view has a link and the back button works. */
export interface PageRoute {
  view: string;
  id?: string;
  query: URLSearchParams;
}

export function useRoute(): PageRoute {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

export function jobsLink(filters: Record<string, string>): string {
  return `#/jobs?${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}

function currentRoute(): PageRoute {
  saveToken();
  const [path = "", query] = location.hash.split("?");
  const [, view = "", id] = path.split("/");
  return { view, id: id && encodeURIComponent(id), query: new URLSearchParams(query) };
}
