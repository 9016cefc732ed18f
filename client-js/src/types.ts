/** The options and results of the client. A field that is null or undefined is left out. */

export type Action = "answer" | "escalate" | "abstain";
/** From 0 to 1, a percent such as "85%", or a word such as "high". Null means that the agent declined. */
export type Confidence = number | string | null;
/** True, false, or a score from 0 to 1. */
export type Score = boolean | number;
export type Id = string | number | bigint;
type Optional<Fields> = { [Name in keyof Fields]?: Fields[Name] | null | undefined };

export type ClientOptions = Optional<{
  /** Defaults to CALIBSITE_URL. */
  url: string;
  /** Defaults to CALIBSITE_KEY. */
  key: string;
  /** Needed, here or in each call, unless the key is bound to an agent. */
  agent: string;
  /** The prompt, model or release. Defaults to CALIBSITE_AGENT_VERSION. */
  version: string;
  /** For each request, and for `flush` and `close`. 5,000 by default. */
  timeoutMs: number;
  /** The most that may wait to be sent. Further rows are dropped. 32 MB by default. */
  bufferBytes: number;
  /** Told of each dropped row and each outage. `console.warn` by default. */
  onWarning: (message: string) => void;
  /** Replaces the global `fetch`, as for a proxy. */
  fetch: (url: string, request: RequestInit) => Promise<Response>;
}>;

/** Whose record it is. */
export type Subject = Optional<{ agent: string; className: string; version: string }>;

/** The fields of a claim that play no part in a decision. */
export type ClaimDetails = Optional<{
  /** Unique within the agent. One is made if it is left out. */
  id: Id;
  caseId: Id;
  outcome: Score;
  volunteered: boolean;
  claimedAt: Date | string;
  text: string;
  url: string;
  tags: Record<string, string | number | boolean>;
  verificationReason: string;
  candidates: readonly string[];
  signals: Record<string, number>;
  excluded: string;
}>;

export type Case = Subject &
  Optional<{
    /** The result of a check before release. */
    verified: boolean;
    /** Each independent instrument's answer. */
    views: Record<string, string>;
  }>;

export type ClaimFields = Case & ClaimDetails & Optional<{ action: Action }>;

/** With an `id` or any other detail, the claim is also recorded, with the action returned. */
export type DecideOptions = Case & ClaimDetails & Optional<{ maxError: number }>;

export type GateOptions = Subject &
  Optional<{
    /** How long to wait for recorded rows to be sent and counted. 10,000 by default. */
    waitMs: number;
  }>;

export type OutcomeFields = Optional<{
  agent: string;
  checkedAt: Date | string;
  checkedBy: string;
  reason: string;
  parts: Record<string, Score>;
  truth: string;
  volunteered: boolean;
}>;

/** How often claims at a stated confidence have held. `lower` is a one-sided 95% bound. */
export interface Earned {
  value: number | null;
  lower: number | null;
  n: number;
  borrowed: boolean;
}

/** Test `action === "answer"`: like any object, a decision is truthy even when it says to escalate. */
export interface Decision {
  action: Action;
  /** The server's code or, if the request failed, "unavailable" or "refused". */
  reason: string;
  message: string;
  confidence: number | null;
  earned: Earned;
  threshold: number | null;
  maxError: number | null;
  /** The version is on probation: `threshold` is borrowed, and is not certified. */
  inherited: boolean;
  moreOutcomes: number | null;
}

/** Test `eligible`: like any object, a closed gate is truthy. */
export interface Gate {
  eligible: boolean;
  /** The server's code or, if the request failed, "unavailable" or "refused". */
  reason: string;
  message: string;
  rule: string | null;
  n: number;
  hitRate: number | null;
  lowerBound: number | null;
  /** How many more high-confidence claims must hold in a row. */
  needed: number | null;
  minConfidence: number | null;
}
