const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { ZIPS } = require('../../scripts/handlers');

/** A directory that is removed when the process ends. */
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'eks-cfn-cdk-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));

function temporaryDirectory() {
  return fs.mkdtempSync(scratch + path.sep);
}

// ZipInfo's fixed date keeps the asset hashes the same from run to run.
const WRITE_ZIPS = `
import sys, zipfile
for name in sys.argv[1:]:
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(zipfile.ZipInfo("bootstrap"), f"stand-in for {name}")
`;

let handlers;

/** A temporary directory of three small zips, named like the real ones. */
function standInHandlers() {
  if (!handlers) {
    handlers = temporaryDirectory();
    execFileSync('python3', ['-c', WRITE_ZIPS, ...ZIPS], { cwd: handlers });
  }
  return handlers;
}

module.exports = { standInHandlers, temporaryDirectory };
