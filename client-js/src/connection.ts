/** Sends one request to a Calibsite server, and turns every failure into `Refused` or `Unavailable`. */

import { CalibsiteError, Refused, Unavailable, describe } from "./errors.js";
import { environment } from "./runtime.js";
import type { ClientOptions } from "./types.js";
import { type Json, isObject } from "./wire.js";

const TIMEOUT_MS = 5_000;
// A mistaken header must not stop recording for a day.
const LONGEST_RETRY_AFTER_MS = 600_000;

export class Connection {
  readonly timeoutMs: number;
  readonly #url: string;
  readonly #key: string;
  readonly #fetch: NonNullable<ClientOptions["fetch"]>;

  constructor(options: ClientOptions) {
    const url = options.url?.trim() || environment("CALIBSITE_URL");
    const key = options.key?.trim() || environment("CALIBSITE_KEY");
    if (!url) throw new CalibsiteError("No server address was given. Set CALIBSITE_URL.");
    if (!/^https?:\/\/[^/@\s?#]+(\/[^\s?#]*)?$/i.test(url)) {
      throw new CalibsiteError("CALIBSITE_URL must start with http:// or https://, and hold no password or query.");
    }
    if (!key) throw new CalibsiteError("No API key was given. Set CALIBSITE_KEY to one from `calibsite key create`.");
    if (!/^[ -~]+$/.test(key)) throw new CalibsiteError("CALIBSITE_KEY contains an invalid character. Copy it again.");
    this.timeoutMs = Math.ceil(options.timeoutMs ?? TIMEOUT_MS);
    if (!(this.timeoutMs > 0 && this.timeoutMs < 2 ** 31)) {
      throw new CalibsiteError("timeoutMs must be a positive number of milliseconds, under 24 days.");
    }
    this.#url = url.replace(/\/*(\/api\/v1\/*)?$/, "");
    this.#key = key;
    // Some runtimes refuse a `fetch` that is called as another object's method.
    this.#fetch = (address, request) => (options.fetch ?? fetch)(address, request);
  }

  /** Send a GET or, with a body, a POST, and return the JSON of the response. */
  async ask(route: string, body?: string): Promise<Json> {
    let response: Response, text: string;
    try {
      response = await this.#fetch(`${this.#url}/api/v1/${route}`, {
        method: body === undefined ? "GET" : "POST",
        body,
        headers: { Authorization: `Bearer ${this.#key}`, "Content-Type": "application/json" },
        // Following one would turn a POST into a GET, whose success would pass for the rows being stored.
        redirect: "manual",
        signal: AbortSignal.timeout(this.timeoutMs),
      });
      text = await response.text();
    } catch (error) {
      throw new Unavailable(`Could not reach ${this.#url}: ${describe(error)}`);
    }
    return read(response, text);
  }
}

function read(response: Response, text: string): Json {
  const { status } = response;
  const body = parse(text);
  if (response.ok && isObject(body)) return body;
  const error = isObject(body) && isObject(body.error) ? body.error : {};
  const said = typeof error.message === "string" ? error.message : undefined;
  const unexpected = "it is not in Calibsite's format. Check CALIBSITE_URL and any proxy.";
  const message = `The server answered ${status}: ${said ?? unexpected}`;
  // Some proxies answer 404 while the server behind them restarts.
  const mayPass = status === 408 || status === 429 || (status === 404 && said === undefined);
  if (status >= 400 && status < 500 && !mayPass) throw new Refused(message, status, rowErrors(error.details));
  throw new Unavailable(message, status, parseRetryAfter(response.headers.get("Retry-After") ?? ""));
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function rowErrors(details: unknown): Map<number, string> {
  const rows = new Map<number, string>();
  for (const { index, field, message } of Array.isArray(details) ? details.filter(isObject) : []) {
    if (typeof index === "number" && !rows.has(index)) rows.set(index, [field, message].filter(Boolean).join(": "));
  }
  return rows;
}

/** Parse seconds or a date. Anything else gives 0. */
function parseRetryAfter(header: string): number {
  const ms = Number.isNaN(Number(header)) ? Date.parse(header) - Date.now() : Number(header) * 1000;
  return Math.min(Math.max(ms || 0, 0), LONGEST_RETRY_AFTER_MS);
}
