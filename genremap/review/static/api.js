// JSON requests to the review server.

const PATCH_TIMEOUT_MS = 10_000;

export class ConnectionError extends Error {}

// Sends a GET request, or a PATCH request if there is a `body`. Throws on any failure.
export async function requestJson(path, query = {}, body = undefined) {
  const options = body && {
    method: "PATCH",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATCH_TIMEOUT_MS),
  };
  let response, result;
  try {
    response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, options);
    result = await response.json();
  } catch (cause) {
    const message = "genremap review is unreachable. If it has stopped, start it on the same port";
    throw new ConnectionError(message, { cause });
  }
  if (!response.ok) throw new Error(result.error);
  return result;
}
