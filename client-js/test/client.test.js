// Faults that a real server will not produce on demand. tests/client/test_typescript.py uses a real one.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { CalibsiteError, Client } from "../dist/index.js";

const STORED = [200, { created: 1 }];
const error = (status, rows = [], headers = {}) => [
  status,
  { error: { message: "No.", details: rows.map((index) => ({ index, field: "confidence", message: "Bad." })) } },
  headers,
];

/** Starts a server whose `respond(body, number)` gives a status, a body and headers, or nothing to hang. */
async function connect(context, respond, options = {}) {
  const [requests, stored, warnings] = [[], [], []];
  const server = createServer(async (request, response) => {
    const body = request.method === "POST" ? await json(request) : null;
    const [status, answer, headers] = respond(body, requests.push({ url: request.url, body })) ?? [];
    if (status === 200 && answer.created) stored.push(...body);
    if (status) response.writeHead(status, headers).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/api/v1/`;
  const client = new Client({ url, key: "key", agent: "a", onWarning: (text) => warnings.push(text), ...options });
  context.after(() => server.close().closeAllConnections());
  return { client, requests, stored, warnings, ids: () => stored.map((row) => row.id).sort() };
}

test("rows share requests, under the API's names", async (context) => {
  const { client, requests, stored } = await connect(context, () => STORED, { version: "v1" });
  const tags = { modelName: "m" };
  client.claim(0.9, { id: 1n, className: "c", caseId: 7, text: null, tags, claimedAt: new Date(0) });
  tags.modelName = "changed";
  for (let n = 0; n < 1000; n++) client.claim(null);
  assert.equal(await client.flush(), true);
  assert.deepEqual(requests.map((each) => [each.url, each.body.length]), [["/api/v1/claims", 1000], ["/api/v1/claims", 1]]);
  const first = { id: "1", class: "c", case_id: 7, tags: { modelName: "m" }, claimed_at: "1970-01-01T00:00:00.000Z" };
  assert.deepEqual(stored[0], { agent: "a", version: "v1", confidence: 0.9, ...first });
  assert.equal(stored[1].abstained, true);
});

test("a correction is dated later, even in the same millisecond", async (context) => {
  const { client, stored } = await connect(context, () => STORED);
  for (const outcome of [true, false, null]) client.outcome("x", outcome);
  await client.flush();
  assert.deepEqual(stored.map((row) => row.outcome), [true, false, null]);
  assert.ok(stored[0].checked_at < stored[1].checked_at && stored[1].checked_at < stored[2].checked_at);
});

for (const [name, fault] of Object.entries({
  "a 503": error(503),
  "a 429": error(429, [], { "Retry-After": "0.1" }),
  "a proxy's 404": [404, "Not found"],
  "a redirect": [302, "", { Location: "/api/v1/claims" }],
  "a sign-in page": [200, "<html>"],
  "another service's JSON": [200, {}],
  "no response": undefined,
})) {
  test(`after ${name}, the same rows are sent again`, async (context) => {
    const respond = (_, number) => (number === 1 ? fault : STORED);
    const { client, requests, stored } = await connect(context, respond, { timeoutMs: fault ? 30_000 : 1_000 });
    client.claim(0.9);
    assert.equal(await client.flush(30_000), true);
    assert.deepEqual([requests[1], stored[0], client.dropped], [requests[0], requests[0].body[0], 0]);
  });
}

test("a flush does not cut short the server's Retry-After", async (context) => {
  const respond = () => error(429, [], { "Retry-After": "600" });
  const { client, requests, warnings } = await connect(context, respond, { timeoutMs: 3_000 });
  client.claim(0.9);
  while (!warnings.length) await client.flush(50);
  assert.deepEqual([await client.flush(300), requests.length], [false, 1]);
  await client.close();
  assert.equal(client.dropped, 1);
});

for (const [name, refusal] of Object.entries({ named: (at) => error(400, [at]), unnamed: () => error(413) })) {
  test(`a bad row that is ${name} loses no other`, async (context) => {
    const respond = (rows) => (rows.some((row) => row.id === "c") ? refusal(rows.findIndex((row) => row.id === "c")) : STORED);
    const { client, ids, warnings } = await connect(context, respond);
    for (const id of "abcde") client.claim(0.9, { id });
    await client.flush();
    assert.deepEqual([ids(), client.dropped, warnings.length], [[..."abde"], 1, 1]);
    assert.match(warnings[0], /Dropped from claims: "c"/);
  });
}

test("a row that crashes the server holds up no other", async (context) => {
  const { client, ids } = await connect(context, (rows) => (rows[0].id === "a" ? error(500) : STORED), { timeoutMs: 3_000 });
  for (const id of "abcd") client.claim(0.9, { id });
  while (new Set(ids()).size < 3) await client.flush(50);
  await client.close();
  assert.deepEqual([[...new Set(ids())], client.dropped], [[..."bcd"], 1]);
});

test("what JSON would change in silence is dropped, and nothing throws", async (context) => {
  const onWarning = () => assert.fail("a broken logger");
  const { client, requests } = await connect(context, () => STORED, { onWarning });
  const tags = {};
  tags.self = tags;
  client.claim(NaN);
  client.claim(0.9, { tags });
  client.claim(0.9, { claimedAt: new Date("never") });
  client.outcome("x", 0 / 0);
  assert.equal((await client.decide(NaN)).reason, "refused");
  assert.deepEqual([await client.flush(), client.dropped, requests], [true, 4, []]);
});

test("half an emoji does not cost the claim", async (context) => {
  const { client, stored } = await connect(context, () => STORED);
  client.claim(0.9, { text: "😀 😀".slice(0, 4) });
  await client.flush();
  assert.equal(stored[0].text, "😀 \uFFFD");
});

test("a full buffer drops new rows, warns once, and takes rows again when it has room", async (context) => {
  const { client, ids, warnings } = await connect(context, () => STORED, { bufferBytes: 200 });
  for (const id of "abcde") client.claim(0.9, { id });
  await client.flush();
  client.claim(0.9, { id: "f" });
  await client.flush();
  assert.deepEqual([ids(), client.dropped, warnings.length], [[..."abf"], 3, 1]);
});

for (const [fault, reason] of [
  [error(401), "refused"],
  [error(503), "unavailable"],
  [[200, { action: "yes", eligible: "true" }], "unavailable"],
  [undefined, "unavailable"],
]) {
  test(`decide and the gate fail closed on ${JSON.stringify(fault)}`, async (context) => {
    const { client } = await connect(context, () => fault, { timeoutMs: fault ? 30_000 : 100 });
    const [decision, gate] = [await client.decide(0.99), await client.gate()];
    assert.deepEqual([decision.action, decision.reason, gate.eligible, gate.reason], ["escalate", reason, false, reason]);
  });
}

test("the gate stays closed while an outcome is unsent, and waits out a stale answer", async (context) => {
  let [isDown, asked] = [true, 0];
  const gate = () => [200, ++asked < 2 ? { eligible: false, reason: "stale" } : { eligible: true, hit_rate: 1 }];
  const { client } = await connect(context, (rows) => (rows ? (isDown ? error(503) : STORED) : gate()));
  client.outcome("x", false);
  assert.deepEqual([(await client.gate({ waitMs: 50 })).eligible, asked], [false, 0]);
  isDown = false;
  const { eligible, hitRate } = await client.gate();
  assert.deepEqual([eligible, hitRate, asked], [true, 1, 2]);
});

test("a missing or mistyped setting is named at once", () => {
  delete process.env.CALIBSITE_URL;
  delete process.env.CALIBSITE_KEY;
  for (const [options, message] of [
    [{}, /CALIBSITE_URL/],
    [{ url: "localhost:8000", key: "k" }, /http:/],
    [{ url: "http://localhost" }, /CALIBSITE_KEY/],
    [{ url: "http://localhost", key: "k…" }, /invalid character/],
    [{ url: "http://localhost", key: "k", timeoutMs: NaN }, /timeoutMs/],
  ]) {
    assert.throws(() => new Client(options), (thrown) => thrown instanceof CalibsiteError && message.test(thrown.message));
  }
});
