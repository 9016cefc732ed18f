/** Converts between the client's fields and the API's JSON. Validation is left to the server. */

import { Refused, describe } from "./errors.js";

export type Json = Record<string, unknown>;

let lastMicroseconds = 0;

export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Give fields the API's names, and leave out those with no value. */
export function toApi(fields: object): Json {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  const rename = (name: string) =>
    name === "className" ? "class" : name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(given.map(([name, value]) => [rename(name), value]));
}

/** Fill `defaults` from a response, whose names are in snake case. */
export function fromApi<Result extends object>(defaults: Result, body: Json): Result {
  const rename = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
  const fields = Object.entries(body).map(([name, value]) => [rename(name), value] as const);
  return { ...defaults, ...Object.fromEntries(fields.filter(([name]) => name in defaults)) };
}

export function encode(body: Json): string {
  try {
    return JSON.stringify(body, toJsonValue);
  } catch (error) {
    throw new Refused(`It cannot be sent as JSON: ${describe(error)}`);
  }
}

/** JSON.stringify would write NaN as null, which the API reads as "declined" or "not checked". */
function toJsonValue(this: Json, name: string, value: unknown): unknown {
  const isInvalidDate = value === null && this[name] instanceof Date;
  if (isInvalidDate || (typeof value === "number" && !Number.isFinite(value))) {
    throw new TypeError(`${name} is ${isInvalidDate ? "an invalid date" : String(value)}.`);
  }
  // `slice` can cut an emoji in half, and the server would refuse the whole row.
  if (typeof value === "string") return value.replace(/\p{Surrogate}/gu, "\uFFFD");
  if (value instanceof Map) return Object.fromEntries(value);
  return typeof value === "bigint" ? String(value) : value;
}

/** The time, later at each call, so that a correction in the same millisecond still replaces an outcome. */
export function now(): string {
  const clock = Date.now() * 1000;
  const isSetBack = lastMicroseconds - clock > 1_000_000;
  lastMicroseconds = isSetBack ? clock : Math.max(clock, lastMicroseconds + 1);
  const fraction = String(lastMicroseconds % 1000).padStart(3, "0");
  return new Date(Math.floor(lastMicroseconds / 1000)).toISOString().replace("Z", `${fraction}Z`);
}

export function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
