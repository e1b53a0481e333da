// Removes earlier output, so that no deleted source file and no older version ends up among the packages.

const fs = require('node:fs');
const path = require('node:path');

for (const output of ['.jsii', 'dist', 'lib']) {
  fs.rmSync(path.join(__dirname, '..', output), { recursive: true, force: true });
}
