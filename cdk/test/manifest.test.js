const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, it } = require('node:test');
const { cdk, isLatest } = require('./support/cdk');
const { addV2Cluster, clusterApp, configMap, fixture } = require('./support/apps');
const { importProvider, newApp, replaceHandlers } = require('./support/apps');
const { Assembly, text } = require('./support/assembly');
const { EksCfnManifest } = require('..');

const READ_POLICY = /EksCfnRead/;

/** Synthesizes a manifest of `objects`, after `configure` has had its way with it. */
function synthesize(configure, objects = () => [configMap('settings')]) {
  const { app, cluster } = clusterApp();
  configure(EksCfnManifest.of(cluster.addManifest('Settings', ...objects(cluster))));
  replaceHandlers(app);
  const assembly = new Assembly(app);
  return { assembly, resource: assembly.one('KubernetesResource', /Settings/) };
}

const uploaded = ({ assembly, resource }) => assembly.asset(path.basename(text(resource.Properties.ManifestUrl)));
const move = (manifest) => manifest.moveToAsset();

describe('selecting a manifest', () => {
  it('finds the one inside a service account', () => {
    const { app, cluster } = clusterApp();
    EksCfnManifest.of(cluster.addServiceAccount('Robot')).waitUntilReady();
    replaceHandlers(app);

    assert.equal(new Assembly(app).one('KubernetesResource', /Robot/).Properties.Wait, true);
  });

  it('refuses a construct that holds none, or several', () => {
    const { cluster } = clusterApp();
    assert.throws(() => EksCfnManifest.of(cluster.vpc), /exactly one .*KubernetesResource .* found 0/);
    ['a', 'b'].forEach((name) => cluster.addManifest(name, configMap(name)));
    assert.throws(() => EksCfnManifest.of(cluster), /found 2/);
  });
});

describe('waitUntilReady', () => {
  it('sets Wait, and Timeout only when one is given', () => {
    const [plain, timed] = [undefined, { timeout: cdk.Duration.minutes(5) }].map(
      (options) => synthesize((manifest) => manifest.waitUntilReady(options)).resource.Properties,
    );
    assert.deepEqual([plain.Wait, plain.Timeout], [true, undefined]);
    assert.deepEqual([timed.Wait, timed.Timeout], [true, '300s']);
  });

  it('refuses a timeout that the function cannot keep', () => {
    for (const seconds of [0, 901]) {
      const timeout = cdk.Duration.seconds(seconds);
      assert.throws(() => synthesize((manifest) => manifest.waitUntilReady({ timeout })), /must be 1 to 900 seconds/);
    }
  });

  it('fails synthesis while the handler is the stock one', () => {
    const { app, cluster } = clusterApp();
    EksCfnManifest.of(cluster.addManifest('Settings', configMap('settings'))).waitUntilReady();
    assert.throws(() => app.synth(), /waitUntilReady\(\) needs eks-cfn's handlers/);
  });
});

describe('moveToAsset', () => {
  it('uploads exactly the inline manifest, and changes no other property', () => {
    const { Manifest, ...inline } = synthesize(() => {}).resource.Properties;
    const moved = synthesize(move);
    const { ManifestUrl, ...rest } = moved.resource.Properties;

    assert.match(text(ManifestUrl), /^s3:\/\/[^/]+\/[0-9a-f]{64}\.json$/);
    assert.equal(uploaded(moved), Manifest);
    assert.deepEqual(rest, inline);
  });

  it('lets the kubectl handler read that one object, before the resource needs it', () => {
    const { assembly, resource } = synthesize(move);
    const policy = assembly.one('IAM::Policy', READ_POLICY);
    const object = text(resource.Properties.ManifestUrl).replace('s3://', 'arn:${AWS::Partition}:s3:::');

    assert.deepEqual(assembly.grants(READ_POLICY), [{ action: 's3:GetObject', resource: object }]);
    assert.match(text(policy.Properties.Roles[0]), /KubectlHandlerRole/);
    assert.ok(resource.DependsOn.includes(policy.id));
  });

  it('makes a new policy for new content, so that the old file stays readable during the Update', () => {
    const [before, after] = ['a', 'b'].map((key) =>
      synthesize(move, () => [configMap('settings', { key })]).assembly.one('IAM::Policy', READ_POLICY),
    );
    assert.notEqual(before.id, after.id);
    assert.notDeepEqual(before.Properties.PolicyName, after.Properties.PolicyName);
  });

  it('takes a lazy value as it is at synthesis', () => {
    let key = 'early';
    const moved = synthesize(
      (manifest) => {
        manifest.moveToAsset();
        key = 'late';
      },
      () => [configMap('settings', { key: cdk.Lazy.string({ produce: () => key }) })],
    );
    assert.equal(JSON.parse(uploaded(moved))[0].data.key, 'late');
  });

  it('refuses a reference, naming it', () => {
    const objects = (cluster) => [configMap('settings', { vpc: cluster.vpc.vpcId })];
    assert.throws(() => synthesize(move, objects), /known only at deployment, but this manifest has \{"Ref":"Vpc/);
  });

  it('refuses a dynamic reference, which looks like plain text', () => {
    const objects = () => [configMap('settings', { key: '{{resolve:ssm:/shop/key}}' })];
    assert.throws(() => synthesize(move, objects), /this manifest has \{\{resolve:ssm:\/shop\/key\}\}/);
  });

  it('cannot be asked for twice', () => {
    assert.throws(() => synthesize((manifest) => move(move(manifest))), /already comes from an asset/);
  });

  it('grants to the role of an imported provider', () => {
    const app = newApp();
    const cluster = importProvider(new cdk.Stack(app, 'Main'));
    move(EksCfnManifest.of(cluster.addManifest('Settings', configMap('settings'))));

    assert.deepEqual(new Assembly(app).one('IAM::Policy', READ_POLICY).Properties.Roles, ['handler']);
  });

  if (isLatest) {
    const { aws_eks_v2: v2 } = cdk;

    it('works for aws-eks-v2', () => {
      const app = newApp();
      move(EksCfnManifest.of(addV2Cluster(new cdk.Stack(app, 'Main')).addManifest('Settings', configMap('settings'))));
      replaceHandlers(app);

      const assembly = new Assembly(app);
      const [role] = assembly.kubectlHandler.Properties.Role['Fn::GetAtt'];
      assert.deepEqual(assembly.one('IAM::Policy', READ_POLICY).Properties.Roles, [{ Ref: role }]);
    });

    it('warns when an imported provider came without its role', () => {
      const app = newApp();
      const stack = new cdk.Stack(app, 'Main');
      const kubectlProvider = v2.KubectlProvider.fromKubectlProviderAttributes(stack, 'Provider', {
        serviceToken: 'arn:aws:lambda:us-east-1:111111111111:function:kubectl',
      });
      const cluster = v2.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'existing', kubectlProvider });
      move(EksCfnManifest.of(cluster.addManifest('Settings', configMap('settings'))));

      const { messages } = app.synth().getStackByName('Main');
      assert.ok(messages.some(({ entry }) => /grant it s3:GetObject yourself/.test(entry.data)));
    });
  }
});

describe('loadFromFile', () => {
  const file = fixture('objects.yaml');
  const load = (manifest) => manifest.loadFromFile(file);

  it('uploads the file as it is, and keeps the prune label', () => {
    const loaded = synthesize(load, () => []);
    assert.equal(uploaded(loaded), fs.readFileSync(file, 'utf8'));
    assert.equal(loaded.resource.Properties.Manifest, undefined);
    assert.match(loaded.resource.Properties.PruneLabel, /^aws\.cdk\.eks\/prune-/);
  });

  it('refuses to discard inline objects', () => {
    assert.throws(() => synthesize(load), /would discard this manifest's own objects/);
  });

  it('refuses a directory', () => {
    assert.throws(() => synthesize((manifest) => manifest.loadFromFile(fixture('chart'))), /chart is not a file/);
  });
});
