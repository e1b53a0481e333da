// Serves a Node handler over the Lambda Runtime API.
// Usage: runtime.cjs MODULE EXPORT
"use strict";

const { once } = require("node:events");
const http = require("node:http");
const { text } = require("node:stream/consumers");

/**
 * Each call connects afresh: a kept connection could lapse during a long invocation.
 * @param {string} method
 * @param {string} path
 * @param {string} [body]
 * @returns {Promise<{requestId: string, body: string}>}
 */
async function call(method, path, body) {
  const url = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/${path}`;
  const headers = { "content-type": "application/json" };
  const [reply] = await once(http.request(url, { method, headers, agent: false }).end(body), "response");
  if (reply.statusCode >= 300) {
    throw new Error(`the Runtime API answered ${reply.statusCode} to ${path}`);
  }
  return { requestId: reply.headers["lambda-runtime-aws-request-id"], body: await text(reply) };
}

/**
 * Logs an error and posts it as Lambda's own runtime words it.
 * @param {string} path
 * @param {unknown} error
 */
async function report(path, error) {
  console.error(error);
  const failure =
    error instanceof Error
      ? { errorMessage: error.message, errorType: error.name }
      : { errorMessage: String(error), errorType: typeof error };
  await call("POST", path, JSON.stringify(failure));
}

/**
 * Answers invocations until the host goes away. The stock handlers take no context argument.
 * @param {(event: unknown) => Promise<unknown>} handler
 */
async function serve(handler) {
  for (;;) {
    const { requestId, body } = await call("GET", "invocation/next");
    let result;
    try {
      result = JSON.stringify((await handler(JSON.parse(body))) ?? null);
    } catch (error) {
      await report(`invocation/${requestId}/error`, error);
      continue;
    }
    await call("POST", `invocation/${requestId}/response`, result);
  }
}

async function main() {
  const [file, name] = process.argv.slice(2);
  let handler;
  try {
    handler = require(file)[name];
  } catch (error) {
    await report("init/error", error);
    process.exit(1);
  }
  await serve(handler);
}

main();
