// Run by audit_test.go, which serves one generated schema with and without the middleware.
import assert from "node:assert/strict";
import { test } from "node:test";
import { auditServer } from "graphql-http";

const [plain, guarded] = process.argv.slice(2);
assert.ok(plain && guarded, "usage: audit.test.ts PLAIN_URL GUARDED_URL");

for (const key of [undefined, "audit"]) {
  test(`the middleware changes no audit's result, ${key ? "with" : "without"} an Idempotency-Key header`, async (t) => {
    const expected = await audit(plain, key);
    assert.deepEqual(await audit(guarded, key), expected);

    // Two servers that refused everything would agree too.
    assert.ok(expected.length >= 60, `only ${String(expected.length)} audits ran`);
    assert.deepEqual(expected.filter(({ status }) => status === "error"), [], "every MUST holds");
    const missed = expected.filter(({ status }) => status !== "ok");
    t.diagnostic(`${String(expected.length)} audits, of which gqlgen itself misses ${String(missed.length)}`);
    for (const { name } of missed) t.diagnostic(name);
  });
}

/** Runs the suite, and returns each verdict in a form that does not depend on the address. */
async function audit(url: string, key: string | undefined) {
  const fetchFn: typeof fetch = (input, init) => {
    const request = new Request(input, init);
    if (key) request.headers.set("Idempotency-Key", key);
    return fetch(request);
  };
  return (await auditServer({ url, fetchFn })).map((result) => ({
    name: result.name,
    status: result.status,
    failure: result.status === "ok" ? undefined : { reason: result.reason, status: result.response.status },
  }));
}
