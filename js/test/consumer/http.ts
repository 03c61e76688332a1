import type { Connect } from "./order.js";

/** The storefront's plain HTTP route sends a text message, here with the order's total as its text. */
export const connect: Connect = (url, fetch) => async (input, { headers }) => {
  const body = JSON.stringify({ to: "+14155550123", text: input.grandTotal });
  return (await fetch(new URL("/v1/sms/messages", url), { method: "POST", headers, body })).json() as Promise<unknown>;
};
