const assert = require('node:assert/strict');
const { describe, it } = require('node:test');
const { cdk } = require('./support/cdk');
const { addCluster, newApp, replaceHandlers } = require('./support/apps');
const { Assembly } = require('./support/assembly');

const swappedIn = (assembly, stack) => assembly.swapped.filter((fn) => fn.file.startsWith(stack)).length;

function twoClusters() {
  const app = newApp();
  const [blue, green] = ['Blue', 'Green'].map((id) => addCluster(new cdk.Stack(app, id)).stack);
  return { app, blue, green };
}

function addStage(app) {
  const stage = new cdk.Stage(app, 'Prod');
  addCluster(new cdk.Stack(stage, 'Main'));
  return stage;
}

describe('a call to replaceHandlers', () => {
  it('covers stacks that are added after it', () => {
    const app = newApp();
    replaceHandlers(app);
    addCluster(new cdk.Stack(app, 'Main'));

    assert.equal(new Assembly(app).swapped.length, 3);
  });

  it('stays within its scope', () => {
    const { app, blue } = twoClusters();
    replaceHandlers(blue);

    const assembly = new Assembly(app);
    assert.deepEqual([swappedIn(assembly, 'Blue'), swappedIn(assembly, 'Green')], [3, 0]);
  });

  it('gives way to a call on a narrower scope', () => {
    const { app, green } = twoClusters();
    replaceHandlers(app, { directKubectl: true });
    replaceHandlers(green);

    const assembly = new Assembly(app);
    assert.deepEqual([swappedIn(assembly, 'Blue'), swappedIn(assembly, 'Green')], [4, 3]);
  });

  it('cannot be repeated on one scope', () => {
    const app = newApp();
    replaceHandlers(app);
    assert.throws(() => replaceHandlers(app), /already called on this scope/);
  });

  it('reaches into the stages that exist', () => {
    const app = newApp();
    addStage(app);
    replaceHandlers(app);

    assert.equal(new Assembly(app).swapped.length, 3);
  });

  it('names a stage that was created too late', () => {
    const app = newApp();
    replaceHandlers(app);
    addStage(app);

    assert.throws(() => app.synth(), /did not reach Prod\/Main\/.*in the constructor of the stage "Prod"/);
  });

  it('names a stage that was synthesized too early, as in a pipeline', () => {
    const app = newApp();
    addStage(app).synth();
    replaceHandlers(app);

    assert.throws(() => app.synth(), /did not reach Prod\/Main\//);
  });

  it('accepts a synthesized stage that made its own call', () => {
    const app = newApp();
    const stage = addStage(app);
    replaceHandlers(stage);
    stage.synth();
    replaceHandlers(app);

    assert.equal(new Assembly(app).swapped.length, 3);
  });
});
