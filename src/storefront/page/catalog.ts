import { toText } from "../../base/json.js";
import type { OfferedAction } from "../../client/actions.js";
import type { Client } from "../../client/client.js";
import { sats } from "../../ui/format.js";
import type { StorefrontConfig } from "../config.js";

/** An action, as the storefront shows it. */
export interface ShopService {
  action: OfferedAction;
  /** Its name in its link. */
  slug: string;
  title: string;
  description: string;
  /** A `data:` URL. */
  picture?: string;
  price: string;
  live: boolean;
}

export interface Catalog {
  name: string;
  description: string;
  services: ShopService[];
}

/** Reads what the provider announces now. */
export async function readCatalog(client: Client, { provider, pictures = {} }: StorefrontConfig): Promise<Catalog> {
  const only = { providers: [provider] };
  const [listings, actions] = await Promise.all([client.discover(only), client.actions(only)]);
  const services = actions.map((action): ShopService => {
    const { name, meta } = action;
    const own = listings.filter((listing) => listing.actions.some((one) => one.meta.id === meta.id));
    const hosts = own.length > 0 ? own : listings;
    const picture = toText(meta.picture || hosts[0]?.picture || "");
    return {
      action,
      slug: encodeURIComponent(name.toWellFormed()),
      title: toText(meta.name || name),
      description: toText(meta.description ?? ""),
      picture: [pictures[picture], picture].find((url) => /^data:image\//.test(url ?? "")),
      price: priceText(action.price),
      live: hosts.some(({ status }) => status === "online"),
    };
  });
  const nodes = listings.filter((listing) => listing.actions.length > 0);
  const { name = "", description = "" } = nodes.toSorted((a, b) => a.id.localeCompare(b.id))[0] ?? {};
  return { name, description, services: services.sort((a, b) => a.title.localeCompare(b.title)) };
}

function priceText(price: OfferedAction["price"]): string {
  if (price === "flexible") return "Priced per job";
  return price ? sats(price) : "Free";
}
