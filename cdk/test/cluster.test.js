const assert = require('node:assert/strict');
const { describe, it } = require('node:test');
const { cdk } = require('./support/cdk');
const { clusterApp, replaceHandlers } = require('./support/apps');
const { Assembly } = require('./support/assembly');
const { ClusterAttributes, EksCfnCluster, SupportType } = require('..');

const { aws_iam: iam } = cdk;

function synthesize(configure) {
  const { app, stack, cluster } = clusterApp({ serviceIpv4Cidr: '10.100.0.0/16' });
  configure(cluster, stack);
  replaceHandlers(app);
  return new Assembly(app);
}

const config = (assembly) => assembly.one('EKS-Cluster').Properties.Config;

describe('EksCfnCluster', () => {
  it('adds its fields to the stock Config', () => {
    const assembly = synthesize((cluster) =>
      EksCfnCluster.of(cluster)
        .useSupportType(SupportType.STANDARD)
        .enableZonalShift()
        .enableDeletionProtection()
        .addConfig('controlPlaneScalingConfig.tier', 'tier-xl'),
    );

    assert.deepEqual(config(assembly), {
      ...config(synthesize(() => {})),
      upgradePolicy: { supportType: 'STANDARD' },
      zonalShiftConfig: { enabled: true },
      deletionProtection: true,
      controlPlaneScalingConfig: { tier: 'tier-xl' },
    });
  });

  it('turns on the three parts of Auto Mode together, and may pass the node role', () => {
    const arn = 'arn:aws:iam::111111111111:role/nodes';
    const assembly = synthesize((cluster, stack) => {
      const nodeRole = iam.Role.fromRoleArn(stack, 'Nodes', arn);
      EksCfnCluster.of(cluster).enableAutoMode({ nodePools: ['system'], nodeRole });
    });
    const { computeConfig, storageConfig, kubernetesNetworkConfig } = config(assembly);

    assert.deepEqual(computeConfig, { enabled: true, nodePools: ['system'], nodeRoleArn: arn });
    assert.deepEqual(storageConfig, { blockStorage: { enabled: true } });
    assert.deepEqual(kubernetesNetworkConfig.elasticLoadBalancing, { enabled: true });
    assert.equal(kubernetesNetworkConfig.serviceIpv4Cidr, '10.100.0.0/16');
    assert.ok(
      assembly.grants(/CreationRole/).some((grant) => grant.action === 'iam:PassRole' && grant.resource === arn),
    );
  });

  it('refuses node pools without a node role', () => {
    const cluster = EksCfnCluster.of(clusterApp().cluster);
    assert.throws(() => cluster.enableAutoMode({ nodePools: ['system'] }), /nodePools and nodeRole together/);
  });

  it('refuses a field from which CDK derives permissions, naming the prop to use', () => {
    const cluster = EksCfnCluster.of(clusterApp().cluster);
    assert.throws(() => cluster.addConfig('encryptionConfig.0', {}), /through the cluster's secretsEncryptionKey prop/);
  });

  it('fails synthesis while the handlers are the stock ones', () => {
    const { app, cluster } = clusterApp();
    EksCfnCluster.of(cluster).enableZonalShift();
    assert.throws(() => app.synth(), /Config.zonalShiftConfig.enabled needs eks-cfn's handlers/);
  });
});

describe('ClusterAttributes', () => {
  it("asks the cluster's provider about the cluster's Ref, in the creation role", () => {
    const assembly = synthesize((cluster, stack) => new ClusterAttributes(stack, 'Live', { cluster, revision: '2' }));
    const cluster = assembly.one('EKS-Cluster');

    assert.deepEqual(assembly.one('Custom::EKS-ClusterAttributes').Properties, {
      ServiceToken: cluster.Properties.ServiceToken,
      ClusterName: { Ref: cluster.id },
      AssumeRoleArn: cluster.Properties.AssumeRoleArn,
      Revision: '2',
    });
  });

  it('offers each attribute under the name that eks.Cluster gives it', () => {
    const { stack, cluster } = clusterApp();
    const live = new ClusterAttributes(stack, 'Live', { cluster });
    const attribute = (value) => stack.resolve(value)['Fn::GetAtt'][1];
    const names = Object.keys(live).filter((name) => name.startsWith('cluster'));

    assert.equal(names.length, 8);
    for (const name of names) {
      assert.equal(attribute(live[name]), name === 'clusterName' ? 'Name' : attribute(cluster[name]));
    }
  });

  it('fails synthesis while the handlers are the stock ones', () => {
    const { app, stack, cluster } = clusterApp();
    new ClusterAttributes(stack, 'Live', { cluster });
    assert.throws(() => app.synth(), /ClusterAttributes needs eks-cfn's handlers/);
  });
});
