/** What only some runtimes have: an environment, a process that ends, and timers that keep it alive. */

interface Process {
  env?: Record<string, string | undefined>;
  on?(event: string, listener: () => void): unknown;
  off?(event: string, listener: () => void): unknown;
}

const process = (globalThis as { process?: Process }).process;

export function environment(name: string): string | undefined {
  return process?.env?.[name]?.trim() || undefined;
}

/** Listen for an event of the process, if there is one. Returns a function that stops listening. */
export function onProcess(event: "beforeExit" | "exit", listener: () => void): () => void {
  process?.on?.(event, listener);
  return () => process?.off?.(event, listener);
}

/** Set a timer that does not keep the process alive. Returns a function that cancels it. */
export function inBackground(ms: number, callback: () => void): () => void {
  const timer = setTimeout(callback, ms);
  (timer as { unref?(): void }).unref?.();
  return () => clearTimeout(timer);
}
