const assert = require('node:assert/strict');
const { it } = require('node:test');
const { isDeepStrictEqual } = require('node:util');
const { Assembly } = require('./support/assembly');
const { sampleApp } = require('./support/sample');
const { standInHandlers, temporaryDirectory } = require('./support/stand-ins');

it("the sample's revisions differ only in the cluster and one manifest", () => {
  const [before, after] = ['before', 'after'].map(
    (revision) =>
      new Assembly(sampleApp({ outdir: temporaryDirectory(), revision, handlerDirectory: standInHandlers() })),
  );
  const changed = after.resources.filter((resource, index) => !isDeepStrictEqual(resource, before.resources[index]));

  assert.deepEqual(
    changed.map(({ Type }) => Type),
    ['Custom::AWSCDK-EKS-Cluster', 'Custom::AWSCDK-EKS-KubernetesResource'],
  );
});
