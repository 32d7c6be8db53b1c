// Calls to the public API. Paths are relative, so that the page works behind a proxy's prefix.

import { apiKey, askForKey } from "./key.js";

const UNREACHABLE = "unreachable";

class ApiError extends Error {
  /** `location` and `reason` come with an error about one item of the request. */
  constructor(detail, code, status = 0, { location, reason } = {}) {
    super(detail);
    Object.assign(this, { code, status, location, reason });
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The JSON answer, or null if there is none. `body` is FormData, a file, or anything that JSON can hold. */
export async function api(method, path, body = undefined, headers = {}) {
  const response = await send(method, path, body, headers);
  return response.status === 204 ? null : response.json();
}

export const apiFile = async (path) => (await send("GET", path)).blob();

const unanswered = new Map();

/** A POST that takes effect once, even if it is repeated because its answer was lost. `what` identifies it. */
export async function postOnce(path, body, what) {
  const request = `${path} ${what}`;
  const key = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.delete(request);
  try {
    return await api("POST", path, body, { "Idempotency-Key": key });
  } catch (error) {
    if (error.code === UNREACHABLE) unanswered.set(request, key);
    throw error;
  }
}

async function send(method, path, body, extraHeaders = {}) {
  const isJson = body !== undefined && !(body instanceof FormData || body instanceof Blob);
  const key = apiKey();
  const headers = {
    ...extraHeaders,
    ...(isJson && { "Content-Type": "application/json" }),
    ...(key && { Authorization: `Bearer ${key}` }),
  };
  const response = await fetch(path, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(
    () => {
      throw new ApiError("The server does not answer. Check that it is running.", UNREACHABLE);
    },
  );
  if (response.ok) return response;
  if (response.status === 401) {
    const replaced = apiKey() !== null && apiKey() !== key;
    if (replaced || (await askForKey())) return send(method, path, body, extraHeaders);
    throw new ApiError("This server needs an API key.", "unauthorized", 401);
  }
  // A proxy's errors are not JSON, and do not say what became of the request.
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status} ${response.statusText}.`;
  throw new ApiError(detail, problem.code ?? UNREACHABLE, response.status, problem);
}
