import { useLayoutEffect, useState } from "preact/hooks";

/** The location in the URL's fragment, `#/view/id?query`, so that every view has a link and the back button works. */
export interface PageRoute {
  view: string;
  /** URL-encoded. */
  id?: string;
  query: URLSearchParams;
}

/** How far each entry of the history was scrolled when it was left. */
const positions = new Map<unknown, number>();

/** Follows the location. Back and Forward return to where a view was scrolled. `prepare` may rewrite the URL first. */
export function useRoute(prepare?: () => void): PageRoute {
  const read = (): PageRoute => {
    prepare?.();
    return currentRoute();
  };
  const [route, setRoute] = useState(read);
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    const entry: unknown = history.state ?? Math.random();
    history.replaceState(entry, "");
    scrollTo(0, positions.get(entry) ?? 0);
    const leave = (): void => {
      positions.set(entry, scrollY);
      setRoute(read());
    };
    addEventListener("hashchange", leave);
    return () => removeEventListener("hashchange", leave);
  }, [route]);
  return route;
}

function currentRoute(): PageRoute {
  const [path = "", query] = location.hash.split("?");
  const [, view = "", id] = path.split("/");
  return { view, id, query: new URLSearchParams(query) };
}
