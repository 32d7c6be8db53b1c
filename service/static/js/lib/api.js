// Calls to the public API. Paths are relative, so that the page works behind a proxy's prefix.

import { apiKey, askForKey } from "./key.js";

export class ApiError extends Error {
  constructor(detail, code, status = 0) {
    super(detail);
    this.code = code;
    this.status = status;
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The JSON answer, or null if there is none. `body` is FormData, a file, or anything that JSON can hold. */
export async function api(method, path, body = undefined) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const apiFile = async (path) => (await send("GET", path)).blob();

async function send(method, path, body) {
  const isJson = body !== undefined && !(body instanceof FormData || body instanceof Blob);
  const key = apiKey();
  const headers = {
    ...(isJson && { "Content-Type": "application/json" }),
    ...(key && { Authorization: `Bearer ${key}` }),
  };
  const response = await fetch(path, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(
    () => {
      throw new ApiError("The server does not answer. Check that it is running.", "unreachable");
    },
  );
  if (response.ok) return response;
  if (response.status === 401) {
    const replaced = apiKey() !== null && apiKey() !== key;
    if (replaced || (await askForKey())) return send(method, path, body);
    throw new ApiError("This server needs an API key.", "unauthorized", 401);
  }
  // A proxy's errors are not JSON.
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status} ${response.statusText}.`;
  throw new ApiError(detail, problem.code, response.status);
}
