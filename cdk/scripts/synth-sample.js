// Synthesizes the sample app, as input for `eks-cfn check` and `eks-cfn rehearse`.

const path = require('node:path');
const { standInHandlers } = require('../test/support/stand-ins');
const { BUILT, missingZips } = require('./handlers');

const [outdir, revision = 'before', ...extra] = process.argv.slice(2);
if (!outdir || !['before', 'after'].includes(revision) || extra.length > 0) {
  console.error('usage: npm run synth:sample -- OUTDIR [before|after]');
  process.exit(2);
}

const built = missingZips().length === 0;
if (!built) {
  console.error(`${BUILT} lacks the handler zips, so the sample gets stand-ins and cannot be deployed to AWS.`);
}

const { sampleApp } = require('../test/support/sample');

sampleApp({
  // npm runs scripts in the package's directory, wherever it was started.
  outdir: path.resolve(process.env.INIT_CWD ?? '', outdir),
  revision,
  handlerDirectory: built ? BUILT : standInHandlers(),
}).synth();
