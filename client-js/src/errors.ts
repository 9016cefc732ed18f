/** The client's errors, split by whether a retry can help. */

export class CalibsiteError extends Error {
  override name = "CalibsiteError";
}

/** The server gave no usable response. A retry may work. */
export class Unavailable extends CalibsiteError {
  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The request was rejected, and a retry will not help. `rows` maps each bad row's index to its error. */
export class Refused extends CalibsiteError {
  constructor(
    message: string,
    readonly status?: number,
    readonly rows = new Map<number, string>(),
  ) {
    super(message);
  }
}

/** Describe anything that was thrown. `fetch` keeps the reason for a network error in its cause. */
export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error && error.cause.message ? error.cause.message : error.message;
}
