export { Client } from "./client.js";
export { CalibsiteError } from "./errors.js";
export type * from "./types.js";
