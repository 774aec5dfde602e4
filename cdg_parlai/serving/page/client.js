// Calls to the server. Every failure has a message that says what to do next.

const SERVER = new URL("..", import.meta.url);
const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";
const BROKEN = "The reply broke off. Check that the server is running, and try again.";

const failure = (message, more = {}) => Object.assign(new Error(message), more);

export async function call(route, { body, key, signal } = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = { headers, signal };
  if (body) {
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
    headers["Content-Type"] = "application/json";
  }
  const response = await fetch(new URL(route, SERVER), options).catch((error) => {
    throw signal?.aborted ? error : failure(UNREACHABLE);
  });
  if (response.ok) return response;
  const { error } = (await response.json().catch(() => null)) ?? {};
  const { status } = response;
  if (error?.code) throw failure(`The server says: ${error.message}.`, { code: error.code, status });
  throw failure(fromProxy(status), { status });
}

export async function json(route, options) {
  const response = await call(route, options);
  return response.json().catch(() => Promise.reject(failure(fromProxy(response.status))));
}

export async function* complete(request, options) {
  const body = { ...request, stream: true };
  const response = await call("v1/chat/completions", { ...options, body });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () =>
    reader.read().catch((error) => Promise.reject(options.signal.aborted ? error : failure(BROKEN)));
  let unread = "";
  for (let part = await read(); !part.done; part = await read()) {
    const events = (unread + part.value).split("\n\n");
    unread = events.pop();
    for (const event of events.filter((each) => each.startsWith("data: "))) {
      if (event === "data: [DONE]") return;
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.error) throw failure(`The server says: ${chunk.error.message}.`);
      yield chunk;
    }
  }
  throw failure(BROKEN);
}

const fromProxy = (status) =>
  `Something between you and the server answered in its place, with status ${status}. ` +
  "Check your proxy, and try again.";
