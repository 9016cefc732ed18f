/** The buffer of recorded rows, which sends them in the background. */

import type { Connection } from "./connection.js";
import { Refused, Unavailable, describe } from "./errors.js";
import { inBackground, onProcess } from "./runtime.js";
import { type Json, encode } from "./wire.js";

// BATCH_BYTES fits under the default body limit of common proxies.
const BATCH_ROWS = 1_000;
const BATCH_BYTES = 900_000;
// How long a row waits for others to share its request.
const LINGER_MS = 200;
const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const NAMED_IN_WARNING = 10;

type Route = "claims" | "outcomes";

interface Row {
  id: string;
  json: string;
  bytes: number;
}

/** Rows to send in one request. `number` is the order of creation, and is kept when a batch is split. */
interface Batch {
  route: Route;
  number: number;
  rows: Row[];
  bytes: number;
}

const encoder = new TextEncoder();

/** A bounded queue. A batch stays in it until the server responds, so a network error can only cause a resend. */
export class Outbox {
  dropped = 0;
  #queue: Batch[] = [];
  readonly #filling = new Map<Route, Batch>();
  readonly #waiters = new Set<() => void>();
  #bytes = 0;
  #batchesMade = 0;
  #failures = 0;
  #sendAt = 0;
  #retryAllowedAt = 0;
  #isSending = false;
  #wake?: () => void;

  constructor(
    private readonly connection: Connection,
    private readonly capacity: number,
    private readonly warn: (message: string) => void,
  ) {}

  /** Queue a row. It is encoded now, so the caller may go on changing what it passed. */
  put(route: Route, fields: Json): void {
    const id = String(fields.id);
    let json: string;
    try {
      json = encode(fields);
    } catch (error) {
      this.#drop(route, [{ id }], describe(error));
      return;
    }
    const row = { id, json, bytes: encoder.encode(json).length };
    if (this.#bytes + row.bytes > this.capacity) {
      this.dropped += 1;
      // With no id, so that it is a repeat of the last warning and does not flood the log.
      this.warn(`Dropping rows: the buffer of ${this.capacity} bytes is full. \`dropped\` counts them.`);
      return;
    }
    let batch = this.#filling.get(route);
    if (!batch || batch.rows.length >= BATCH_ROWS || batch.bytes + row.bytes > BATCH_BYTES) {
      batch = { route, number: ++this.#batchesMade, rows: [], bytes: 0 };
      this.#filling.set(route, batch);
      this.#queue.push(batch);
    }
    batch.rows.push(row);
    batch.bytes += row.bytes;
    this.#bytes += row.bytes;
    if (!this.#isSending) void this.#sendAll();
  }

  /** Wait until the rows queued so far are stored or dropped. False if time ran out first. */
  flush(timeoutMs: number): Promise<boolean> {
    const last = this.#batchesMade;
    this.#filling.clear();
    // A caller is waiting, so skip our own backoff, but still respect the server's Retry-After.
    this.#sendAt = this.#retryAllowedAt;
    this.#failures = Math.min(this.#failures, 1);
    this.#wake?.();
    return new Promise((resolve) => {
      const end = (isDone: boolean) => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        resolve(isDone);
      };
      const check = () => {
        if (this.#queue.every((batch) => batch.number > last)) end(true);
      };
      const timer = setTimeout(end, Math.min(timeoutMs, LONGEST_TIMER_MS), false);
      this.#waiters.add(check);
      check();
    });
  }

  /** Flush, and drop whatever is still unsent. */
  async close(): Promise<void> {
    const last = this.#batchesMade;
    await this.flush(this.connection.timeoutMs);
    this.#abandon(last, "The client closed before the server confirmed them.");
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    const unhooks = [
      onProcess("beforeExit", () => void this.close()),
      onProcess("exit", () => this.#abandon(Infinity, "The process ended first. Await close() before it does.")),
    ];
    this.#sendAt = Math.max(performance.now() + LINGER_MS, this.#retryAllowedAt);
    for (let batch; (batch = this.#queue[0]); ) {
      const pause = this.#sendAt - performance.now();
      await (pause > 0 ? this.#sleep(pause) : this.#send(batch));
    }
    unhooks.forEach((unhook) => unhook());
    this.#isSending = false;
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = inBackground(ms, resolve);
      this.#wake = () => {
        cancel();
        resolve();
      };
    });
  }

  async #send(batch: Batch): Promise<void> {
    if (this.#filling.get(batch.route) === batch) this.#filling.delete(batch.route);
    let failure: unknown;
    try {
      const answer = await this.connection.ask(batch.route, `[${batch.rows.map((row) => row.json).join()}]`);
      if (!("created" in answer)) throw new Unavailable("The response is not Calibsite's. Check CALIBSITE_URL.");
    } catch (error) {
      failure = error;
    }
    if (this.#queue[0] !== batch) return; // it was abandoned meanwhile
    if (failure instanceof Unavailable) return this.#scheduleRetry(batch, failure);
    const unsent = failure instanceof Refused ? this.#dropRejected(batch, failure) : [];
    this.#queue.splice(0, 1, ...unsent);
    this.#bytes -= batch.bytes - sum(unsent);
    this.#failures = 0;
    this.#waiters.forEach((check) => check());
  }

  /** Drop the rejected rows, and return the rest to resend. Bisect if the server did not name them. */
  #dropRejected(batch: Batch, error: Refused): Batch[] {
    const good = batch.rows.filter((row, index) => {
      const problem = error.rows.get(index);
      if (problem !== undefined) this.#drop(batch.route, [row], problem);
      return problem === undefined;
    });
    if (good.length < batch.rows.length) return parts(batch, [good]);
    if (batch.rows.length > 1 && error.status !== 401) return halves(batch);
    this.#drop(batch.route, batch.rows, error.message);
    return [];
  }

  #scheduleRetry(batch: Batch, error: Unavailable): void {
    // One row may be the cause. Split the batch, and send the other batches first.
    if (error.status === 500) this.#queue = [...this.#queue.slice(1), ...halves(batch)];
    const ceiling = Math.min(FIRST_BACKOFF_MS * 2 ** ++this.#failures, LONGEST_BACKOFF_MS);
    this.#retryAllowedAt = performance.now() + error.retryAfterMs;
    this.#sendAt = this.#retryAllowedAt + (ceiling * (1 + Math.random())) / 2;
    if (this.#failures === 1) this.warn(`Could not send the ${batch.route}; will retry. ${error.message}`);
  }

  #abandon(lastNumber: number, reason: string): void {
    const abandoned = this.#queue.filter((batch) => batch.number <= lastNumber);
    this.#queue = this.#queue.filter((batch) => batch.number > lastNumber);
    this.#bytes -= sum(abandoned);
    for (const batch of abandoned) this.#drop(batch.route, batch.rows, reason);
    this.#wake?.();
    this.#waiters.forEach((check) => check());
  }

  #drop(route: Route, rows: { id: string }[], reason: string): void {
    this.dropped += rows.length;
    const named = rows.slice(0, NAMED_IN_WARNING).map((row) => JSON.stringify(row.id));
    const more = rows.length > named.length ? ` and ${rows.length - named.length} more` : "";
    this.warn(`Dropped from ${route}: ${named.join(", ")}${more}. ${reason}`);
  }
}

function sum(items: { bytes: number }[]): number {
  return items.reduce((total, item) => total + item.bytes, 0);
}

function parts(batch: Batch, groups: Row[][]): Batch[] {
  return groups.filter((rows) => rows.length).map((rows) => ({ ...batch, rows, bytes: sum(rows) }));
}

function halves(batch: Batch): Batch[] {
  const middle = Math.floor(batch.rows.length / 2);
  return parts(batch, [batch.rows.slice(0, middle), batch.rows.slice(middle)]);
}
