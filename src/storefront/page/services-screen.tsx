import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { TransferProgress } from "../../client/options.js";
import type { FormProblems } from "../../template/form-fields.js";
import { readForm } from "../../template/read-form.js";
import { Alert, Badge, Empty } from "../../ui/components.js";
import { SocketForm } from "../../ui/socket-form.js";
import { useTask } from "../../ui/use-task.js";
import type { Catalog, ShopService } from "./catalog.js";
import type { Shop } from "./shop.js";

export function ServicesScreen({ name, catalog }: { name: string; catalog: Catalog }): JSX.Element {
  return (
    <>
      <div class="hero">
        <h1>{name}</h1>
        <p>{catalog.description}</p>
        <ul>
          <li>No account</li>
          <li>Pay per job with Lightning</li>
          <li>Refunds if a job fails</li>
        </ul>
      </div>
      {catalog.services.length === 0 && (
        <Empty title="No services yet">They appear here once they are announced.</Empty>
      )}
      <div class="services">
        {catalog.services.map((service) => (
          <a key={service.slug} class="card service" href={`#/services/${service.slug}`}>
            <Picture service={service} />
            <h2>{service.title}</h2>
            <p>{service.description}</p>
            <Terms service={service} />
          </a>
        ))}
      </div>
    </>
  );
}

export function ServiceScreen({ shop, service }: { shop: Shop; service: ShopService }): JSX.Element {
  const { sockets, price } = service.action;
  const [problems, setProblems] = useState<FormProblems>({});
  const [upload, setUpload] = useState<TransferProgress>();
  const sending = useTask();

  async function send(values: FormData): Promise<void> {
    const form = readForm(sockets, values);
    setProblems(form.problems);
    if (Object.keys(form.problems).length > 0) return;
    location.assign(`#/jobs/${await shop.order(service, form.input, { onTransfer: setUpload })}`);
  }

  return (
    <div class="split">
      <div class="about">
        <a href="#/">← All services</a>
        <Picture service={service} />
        <h1>{service.title}</h1>
        <p>{service.description}</p>
        <Terms service={service} />
      </div>
      <section class="card panel fields">
        {!service.live && <Alert>This service seems to be offline. A job may wait until it is back.</Alert>}
        <SocketForm sockets={sockets} problems={problems} onSubmit={(values) => sending.run(() => send(values))}>
          {sending.error && <Alert>{sending.error}</Alert>}
          {sending.busy && upload && <progress aria-label="Upload" value={upload.bytes} max={upload.size} />}
          <button type="submit" class="primary" aria-disabled={sending.busy}>
            {sending.busy ? "Sending…" : price ? "Continue to payment" : "Start job"}
          </button>
          <small class="centered">Encrypted in this browser before it is sent.</small>
        </SocketForm>
      </section>
    </div>
  );
}

/** A service with no picture gets its initial, on a colour that its name picks. */
function Picture({ service: { picture, title } }: { service: ShopService }): JSX.Element {
  if (picture) return <img class="picture" src={picture} alt="" />;
  const letters = [...title];
  const hue = 170 + letters.reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 170, 0);
  return (
    <span class="picture" style={{ "--hue": hue }} aria-hidden="true">
      {letters[0]?.toUpperCase()}
    </span>
  );
}

function Terms({ service: { price, live } }: { service: ShopService }): JSX.Element {
  return (
    <div class="terms">
      <strong>{price}</strong>
      <Badge tone={live ? "good" : "quiet"}>{live ? "Live" : "Offline"}</Badge>
    </div>
  );
}
