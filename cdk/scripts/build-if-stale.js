// Runs `npm run build` unless lib/ is newer than everything it is built from.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const root = path.join(__dirname, '..');
const modified = (file) => fs.statSync(path.join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

const sources = fs.readdirSync(path.join(root, 'src'), { recursive: true }).map((file) => path.join('src', file));
const built = Math.min(modified('.jsii'), modified('lib/index.js'));

if ([...sources, 'package.json', 'tsconfig.json'].some((file) => modified(file) > built)) {
  process.exit(spawnSync('npm', ['run', 'build'], { cwd: root, stdio: 'inherit' }).status ?? 1);
}
