// A checkout for the reference storefront. Pay is never disabled, to show that a second click or tab does no harm.
import { browserStorage, createOnce, type Outcome } from "gqlonce";

interface Order {
  id: string;
  status: "PAID" | "PAYMENT_PENDING" | "PAYMENT_FAILED" | "CANCELED";
}

// A real page gets these from its own server, when the customer signs in.
const link = new URLSearchParams(location.hash.slice(1));
const [shop, customer, token] = [link.get("shop") ?? "http://127.0.0.1:8080", link.get("customer") ?? "", link.get("token") ?? ""];

const once = createOnce();

function orderIntent(name: string, query: string) {
  return once.intent({
    name: `${name}/${customer}`,
    storage: browserStorage(),
    refusals: ["BAD_USER_INPUT", "NOT_FOUND", "CONFLICT"],
    async send(input: Record<string, string>, { headers }) {
      const response = await once.fetch(`${shop}/query`, {
        method: "POST",
        headers: { ...headers, Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: JSON.stringify({ query, variables: { input } }),
      });
      return ((await response.json()) as { data: { order: Order } }).data.order;
    },
  });
}

// A declined order exists, so another card pays that order and does not place a second one.
const placing = orderIntent("place", "mutation ($input: OrderCreateInput!) { order: orderCreate(input: $input) { id status } }");
const repaying = orderIntent("repay", "mutation ($input: OrderBillingRetryInput!) { order: orderBillingRetry(input: $input) { id status } }");

type Payment = Outcome<Record<string, string>, Order>;
const isDeclined = (payment?: Payment): payment is Payment & { state: "done"; result: { status: "PAYMENT_FAILED" } } =>
  payment?.state === "done" && payment.result.status === "PAYMENT_FAILED";

/** The customer's latest attempt to pay, as this tab last showed it. */
let shown: Payment | undefined;

async function resume(): Promise<Payment | undefined> {
  const placed = await placing.resume();
  return (isDeclined(placed) ? await repaying.resume() : undefined) ?? placed;
}

async function pay(paymentMethod: string): Promise<Payment> {
  // Only a click that follows a decline on the screen is a new attempt. Any other repeats the attempt before it.
  const sawDecline = isDeclined(shown);
  const placed = await placing.submit({ currencyCode: "USD", grandTotal: "19.99", paymentMethod });
  if (!isDeclined(placed)) return placed;
  const repaid = await repaying.resume();
  if (repaid?.state === "done" && !isDeclined(repaid)) return repaid;
  if (!sawDecline && (!repaid || isDeclined(repaid))) return repaid ?? placed;
  if (isDeclined(repaid)) await repaying.reset();
  return repaying.submit({ orderId: placed.result.id, paymentMethod });
}

async function startAgain(): Promise<Payment | undefined> {
  // Another tab may have started the next order already, and that one must be kept.
  const finished = shown?.key;
  if ((await resume())?.key === finished && (await repaying.reset())) await placing.reset();
  return resume();
}

function describe(payment: Payment | undefined): string {
  switch (payment?.state) {
    case undefined:
      return "Ready.";
    case "done":
      return payment.result.status === "PAYMENT_FAILED" ? "The card was declined. Try another." : `Order ${payment.result.id} is ${payment.result.status}.`;
    case "ran":
      return "Your order was placed. You will find it in your account.";
    case "refused":
      return `Nothing was charged: ${payment.problems[0]?.message ?? "the shop refused the order"}`;
    case "failed":
    case "unknown":
      return payment.state === "unknown" && !payment.final
        ? "We could not confirm your payment. Reload to check; you will not be charged twice."
        : "Your payment may have gone through. Please contact us.";
  }
}

function element<T extends HTMLElement>(selector: string, type: new () => T): T {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

const [status, next] = [element("[role=status]", HTMLElement), element("#next", HTMLButtonElement)];
let running = 0;

async function show(work: Promise<Payment | undefined>) {
  running++;
  shown = undefined;
  status.textContent = "Working…";
  const payment = await work.catch((error: unknown) => new Error(String(error)));
  if (--running > 0) return;
  shown = payment instanceof Error ? undefined : payment;
  status.textContent = payment instanceof Error ? payment.message : describe(payment);
  next.hidden = shown?.state !== "done" || isDeclined(shown);
}

element("#pay", HTMLButtonElement).onclick = () => show(pay(element("select", HTMLSelectElement).value));
next.onclick = () => show(startAgain());
await show(resume());
