/** The client. Recording never waits or throws, and a question that fails gets the cautious answer. */

import { Connection } from "./connection.js";
import { Refused, Unavailable, describe } from "./errors.js";
import { Outbox } from "./outbox.js";
import { environment } from "./runtime.js";
import type * as types from "./types.js";
import { type Json, encode, fromApi, newId, now, toApi } from "./wire.js";

const BUFFER_BYTES = 32 * 1024 * 1024;
const GATE_WAIT_MS = 10_000;
const GATE_POLL_MS = 250;
const REPEAT_WARNING_AFTER_MS = 10_000;
const ACTIONS: unknown[] = ["answer", "escalate", "abstain"] satisfies types.Action[];
// Any other option of `decide` goes to the server. So a misspelt one is refused, and not asked without.
const DETAILS: Record<keyof types.ClaimDetails, true> = {
  id: true,
  caseId: true,
  outcome: true,
  volunteered: true,
  claimedAt: true,
  text: true,
  url: true,
  tags: true,
  verificationReason: true,
  candidates: true,
  signals: true,
  excluded: true,
};

export class Client {
  readonly #connection: Connection;
  readonly #outbox: Outbox;
  readonly #agent: Json;
  readonly #subject: Json;
  readonly #onWarning: (message: string) => void;
  #lastWarning = { message: "", at: 0 };

  /** Validates the options, and sends nothing. Throws `CalibsiteError` if the address or key is missing. */
  constructor(options: types.ClientOptions = {}) {
    this.#connection = new Connection(options);
    this.#outbox = new Outbox(this.#connection, options.bufferBytes ?? BUFFER_BYTES, (text) => this.#warn(text));
    this.#agent = toApi({ agent: options.agent });
    this.#subject = { ...this.#agent, ...toApi({ version: options.version ?? environment("CALIBSITE_AGENT_VERSION") }) };
    this.#onWarning = options.onWarning ?? ((message) => console.warn(`calibsite: ${message}`));
  }

  /** How many rows were dropped unsent. `onWarning` is told which, and why. */
  get dropped(): number {
    return this.#outbox.dropped;
  }

  /** Record a claim, and return its id. */
  claim(confidence: types.Confidence, fields?: types.ClaimFields): string {
    return this.#record(confidence, toApi(fields ?? {}));
  }

  /** Record how a claim turned out. Null means that it could not be checked. */
  outcome(id: types.Id, outcome: types.Score | null, fields?: types.OutcomeFields): void {
    // Dated now, so that a correction replaces the earlier outcome whichever arrives first.
    this.#outbox.put("outcomes", { ...this.#agent, checked_at: now(), ...toApi(fields ?? {}), id, outcome });
  }

  /** Ask whether to answer, escalate or abstain. It never rejects: any error gives `escalate`. */
  async decide(confidence: types.Confidence, options?: types.DecideOptions): Promise<types.Decision> {
    const given = Object.entries(options ?? {});
    const asked = toApi(Object.fromEntries(given.filter(([name]) => !(name in DETAILS))));
    const details = toApi(Object.fromEntries(given.filter(([name]) => name in DETAILS)));
    let decision: types.Decision;
    try {
      const body = await this.#connection.ask("decide", encode({ ...this.#subject, ...asked, confidence }));
      if (!ACTIONS.includes(body.action)) throw new Unavailable("The response is not a decision. Check CALIBSITE_URL.");
      decision = fromApi(escalation(), body);
    } catch (error) {
      this.#warn(`Escalating without a decision. ${describe(error)}`);
      decision = { ...escalation(), ...failure(error) };
    }
    if (Object.keys(details).length) {
      this.#record(confidence, { ...asked, max_error: undefined, ...details, action: decision.action });
    }
    return decision;
  }

  /** Ask whether the agent may act without review. It never rejects: any error gives a closed gate. */
  async gate(options?: types.GateOptions): Promise<types.Gate> {
    const { waitMs, ...subject } = options ?? {};
    const deadline = performance.now() + (waitMs ?? GATE_WAIT_MS);
    try {
      if (!(await this.flush(waitMs ?? GATE_WAIT_MS))) {
        throw new Unavailable("Some recorded rows have not reached the server, and one may be a failed outcome.");
      }
      const query = new URLSearchParams({ ...this.#subject, ...toApi(subject) } as Record<string, string>);
      for (;;) {
        const body = await this.#connection.ask(`gate?${query.toString()}`);
        if (typeof body.eligible !== "boolean") throw new Unavailable("The response is not a gate. Check CALIBSITE_URL.");
        if (body.reason !== "stale" || !(performance.now() < deadline)) return fromApi(closedGate(), body);
        await new Promise((resolve) => setTimeout(resolve, GATE_POLL_MS));
      }
    } catch (error) {
      this.#warn(`Treating the gate as closed. ${describe(error)}`);
      return { ...closedGate(), ...failure(error) };
    }
  }

  /** Wait until every row recorded so far is stored or dropped. False if time ran out first. */
  flush(timeoutMs: number = this.#connection.timeoutMs): Promise<boolean> {
    return this.#outbox.flush(timeoutMs);
  }

  /** Flush, and drop what is still unsent after the client's timeout. Node also does this when it runs out of work. */
  close(): Promise<void> {
    return this.#outbox.close();
  }

  #record(confidence: types.Confidence, fields: Json): string {
    // The id and time are set now, so that a resend is a duplicate and a late row keeps its real time.
    const stated = confidence === null ? { abstained: true } : { confidence };
    const row = { ...this.#subject, id: newId(), claimed_at: now(), ...stated, ...fields };
    this.#outbox.put("claims", row);
    return String(row.id);
  }

  /** Warn, unless the same was just said. In an outage every request fails the same way. */
  #warn(message: string): void {
    const at = performance.now();
    if (message === this.#lastWarning.message && at - this.#lastWarning.at < REPEAT_WARNING_AFTER_MS) return;
    this.#lastWarning = { message, at };
    try {
      this.#onWarning(message);
    } catch {
      // A broken logger must not stop the sending, or throw into the agent.
    }
  }
}

function failure(error: unknown): { reason: string; message: string } {
  return { reason: error instanceof Refused ? "refused" : "unavailable", message: describe(error) };
}

function escalation(): types.Decision {
  return {
    action: "escalate",
    reason: "",
    message: "",
    confidence: null,
    earned: { value: null, lower: null, n: 0, borrowed: false },
    threshold: null,
    maxError: null,
    inherited: false,
    moreOutcomes: null,
  };
}

function closedGate(): types.Gate {
  return {
    eligible: false,
    reason: "",
    message: "",
    rule: null,
    n: 0,
    hitRate: null,
    lowerBound: null,
    needed: null,
    minConfidence: null,
  };
}
