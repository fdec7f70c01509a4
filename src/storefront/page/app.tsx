import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Alert, Empty, Theme } from "../../ui/components.js";
import { type PageRoute, useRoute } from "../../ui/route.js";
import { OrderScreen } from "./order-screen.js";
import { OrdersScreen } from "./orders-screen.js";
import { ServiceScreen, ServicesScreen } from "./services-screen.js";
import type { Shop } from "./shop.js";

export function App({ shop }: { shop: Shop }): JSX.Element {
  const route = useRoute();
  const [, setVersion] = useState(0);
  shop.onChange = () => setVersion((version) => version + 1);
  const name = shop.config.title || shop.catalog?.name || "Storefront";
  const open = shop.orders.filter(({ saved }) => saved.state === "open").length;
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const heading = main.current?.querySelector("h1")?.textContent ?? name;
    document.title = heading === name ? name : `${heading} · ${name}`;
  });
  // The link that had the keyboard focus is gone, so move the focus to the new view.
  useLayoutEffect(() => {
    if (route.view) main.current?.focus({ preventScroll: true });
  }, [route]);

  return (
    <>
      {shop.config.play && <p class="banner">Sandbox: payments are in play money.</p>}
      <header class="top">
        <a class="brand" href="#/">
          <img src="icon.svg" width={26} height={26} alt="" /> <span>{name}</span>
        </a>
        <nav>
          <a href="#/jobs" aria-current={route.view === "jobs" ? "page" : undefined}>
            My jobs {open > 0 && <span class="badge busy">{open}</span>}
          </a>
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        {shop.trouble && <Alert>The provider's relays cannot be reached. This page keeps trying.</Alert>}
        <Screen shop={shop} route={route} name={name} />
      </main>
      <footer>
        <small>Jobs are encrypted between this browser and the provider.</small>
        <Theme />
      </footer>
    </>
  );
}

function Screen({ shop, route: { view, id }, name }: { shop: Shop; route: PageRoute; name: string }): JSX.Element {
  const { catalog } = shop;
  if (view === "jobs") {
    if (!id) return <OrdersScreen orders={shop.orders} />;
    const order = shop.orders.find((one) => one.id === id);
    if (order) return <OrderScreen key={id} shop={shop} order={order} />;
    return <Empty title="This job is not in this browser">Only the browser that sent a job has its key.</Empty>;
  }
  if (!catalog) return <p class="empty">Looking for services…</p>;
  if (!view) return <ServicesScreen name={name} catalog={catalog} />;
  const service = catalog.services.find(({ slug }) => slug === id);
  if (service) return <ServiceScreen key={id} shop={shop} service={service} />;
  return (
    <Empty title="This service is not offered now">
      <a href="#/">See all services</a>
    </Empty>
  );
}
