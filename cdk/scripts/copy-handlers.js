// Copies the built handlers into handlers/, from where the packages take them.

const fs = require('node:fs');
const path = require('node:path');
const { BUILT, ZIPS, missingZips } = require('./handlers');

const destination = path.join(__dirname, '..', 'handlers');
fs.rmSync(destination, { recursive: true, force: true });

const missing = missingZips();
if (missing.length > 0) {
  console.error(`${BUILT} lacks ${missing.join(', ')}.`);
  console.error('Run `make package` in the repository root, or set EKS_CFN_ZIPS to a directory that holds them.');
  process.exit(1);
}

fs.mkdirSync(destination);
for (const zip of ZIPS) {
  fs.copyFileSync(path.join(BUILT, zip), path.join(destination, zip));
}
