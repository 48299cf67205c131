// JSON requests to the review server.

// Sends a GET request, or a PATCH request if there is a `body`. Throws on any failure.
export async function requestJson(path, query = {}, body = undefined) {
  const options = body && {
    method: "PATCH",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  let response, result;
  try {
    response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, options);
    result = await response.json();
  } catch (cause) {
    throw new Error("genremap review is not running: start it again on the same port", { cause });
  }
  if (!response.ok) throw new Error(result.error);
  return result;
}
