// Loads the aws-cdk-lib that TEST_CDK selects, `latest` or `oldest`, for the tests and for the library alike.
// Require this before anything that requires aws-cdk-lib.

const Module = require('node:module');

const selected = process.env.TEST_CDK ?? 'latest';
if (!['latest', 'oldest'].includes(selected)) {
  throw new Error(`TEST_CDK must be "latest" or "oldest", not "${selected}"`);
}
const isLatest = selected === 'latest';

// The oldest releases are installed under their own names, because jsii compiles against them.
if (isLatest) {
  const resolve = Module._resolveFilename;
  Module._resolveFilename = (request, ...rest) =>
    resolve.call(Module, request.replace(/^(aws-cdk-lib|constructs)(?=\/|$)/, '$1-latest'), ...rest);
}

// cfn-lint checks the templates once. CDK's own validator would do so at every synthesis.
process.env.CDK_VALIDATION = 'false';

const cdk = require('aws-cdk-lib');

/** The feature flags that `cdk init` sets. The oldest release runs without any, like a long-lived app. */
const featureFlags = isLatest ? require('aws-cdk-lib/recommended-feature-flags.json') : {};

module.exports = { cdk, featureFlags, isLatest };
