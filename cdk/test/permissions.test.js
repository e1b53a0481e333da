const assert = require('node:assert/strict');
const { describe, it } = require('node:test');
const { isDeepStrictEqual } = require('node:util');
const { cdk } = require('./support/cdk');
const { addCluster, clusterApp, configMap, layoutApp, layouts, newApp, replaceHandlers } = require('./support/apps');
const { Assembly, text } = require('./support/assembly');

const { aws_eks: eks, aws_iam: iam, aws_kms: kms } = cdk;

const arn = (service, resource) => `arn:\${AWS::Partition}:${service}:\${AWS::Region}:\${AWS::AccountId}:${resource}`;

function synthesize(permissions, props = () => ({})) {
  const app = newApp();
  const stack = new cdk.Stack(app, 'Main');
  addCluster(stack, props(stack));
  replaceHandlers(app, { permissions });
  return new Assembly(app);
}

/** What the options add, having checked that all of it goes to the creation role. */
function added(permissions, props) {
  const [before, after] = [{}, permissions].map((chosen) => synthesize(chosen, props));
  const others = /^(?!.*CreationRole)/;
  assert.deepEqual(after.grants(others), before.grants(others));

  const stock = before.grants(/CreationRole/);
  return after
    .grants(/CreationRole/)
    .filter((grant) => !stock.some((old) => isDeepStrictEqual(old, grant)))
    .sort((a, b) => (a.action + a.resource).localeCompare(b.action + b.resource));
}

const named = () => ({ clusterName: 'shop' });

describe('addEncryption', () => {
  it('is scoped to a named cluster', () => {
    assert.deepEqual(added({ addEncryption: true }, named), [
      { action: 'eks:AssociateEncryptionConfig', resource: arn('eks', 'cluster/shop') },
    ]);
  });

  it('is scoped to a name that a parameter gives', () => {
    const props = (stack) => ({ clusterName: new cdk.CfnParameter(stack, 'Name').valueAsString });
    assert.equal(added({ addEncryption: true }, props)[0].resource, arn('eks', 'cluster/${Name}'));
  });

  it('is scoped to the names that an unnamed cluster can be given', () => {
    const { id } = synthesize({}).one('EKS-Cluster');
    assert.equal(added({ addEncryption: true })[0].resource, arn('eks', `cluster/${id}-*`));
  });

  it('finds the key already usable by the creation role', () => {
    const assembly = synthesize({ addEncryption: true }, (stack) => ({
      secretsEncryptionKey: new kms.Key(stack, 'Key'),
    }));
    const keyArn = `\${${assembly.one('KMS::Key').id}.Arn}`;
    const actions = assembly.grants(/CreationRole/).flatMap((grant) => (grant.resource === keyArn ? grant.action : []));
    assert.ok(actions.includes('kms:DescribeKey') && actions.includes('kms:CreateGrant'));
  });
});

describe('keyAliases', () => {
  const onAliasedKey = (action) => ({
    action,
    resource: arn('kms', 'key/*'),
    condition: { 'ForAnyValue:StringEquals': { 'kms:ResourceAliases': ['alias/eks'] } },
  });

  it('allows describing only the keys that carry an alias', () => {
    assert.deepEqual(added({ keyAliases: ['alias/eks'] }), [onAliasedKey('kms:DescribeKey')]);
  });

  it('allows grants on them when encryption may be added', () => {
    const grants = added({ keyAliases: ['alias/eks'], addEncryption: true });
    assert.deepEqual(grants.slice(1), [onAliasedKey('kms:CreateGrant'), onAliasedKey('kms:DescribeKey')]);
  });

  it('refuses a name that is no alias', () => {
    assert.throws(() => synthesize({ keyAliases: ['eks'] }), /takes names such as "alias\/eks", not "eks"/);
  });
});

describe('findCancelledClusters', () => {
  it('allows listing clusters, and the profiles of its own, when the name is generated', () => {
    const [{ resource }] = added({ addEncryption: true });
    assert.deepEqual(added({ findCancelledClusters: true }), [
      { action: 'eks:ListClusters', resource: '*' },
      { action: 'eks:ListFargateProfiles', resource },
    ]);
  });

  it('allows listing only its profiles when the name is known', () => {
    assert.deepEqual(added({ findCancelledClusters: true }, named), [
      { action: 'eks:ListFargateProfiles', resource: arn('eks', 'cluster/shop') },
    ]);
  });
});

describe('renamedClusters', () => {
  it('allows deleting the predecessor and its Fargate profiles', () => {
    assert.deepEqual(added({ renamedClusters: ['store'] }, named), [
      { action: 'eks:DeleteCluster', resource: arn('eks', 'cluster/store') },
      { action: 'eks:DeleteFargateProfile', resource: arn('eks', 'fargateprofile/store/*') },
      { action: 'eks:DescribeCluster', resource: arn('eks', 'cluster/store') },
      { action: 'eks:DescribeFargateProfile', resource: arn('eks', 'fargateprofile/store/*') },
    ]);
  });

  it('refuses a wildcard', () => {
    assert.throws(() => synthesize({ renamedClusters: ['*'] }), /takes exact cluster names, not "\*"/);
  });
});

describe('detectRollbacks', () => {
  const options = { permissions: { detectRollbacks: true } };
  const POLICY = /^EksCfnDescribeStack/;

  for (const layout of layouts) {
    it(`lets each resource of ${layout.name} wait for a policy on its own stack`, () => {
      const assembly = new Assembly(layoutApp(layout, options));
      for (const resource of assembly.resources.filter(({ Type }) => Type.startsWith('Custom::AWSCDK-EKS-'))) {
        assert.equal(resource.DependsOn.filter((id) => POLICY.test(id)).length, 1, resource.id);
      }
      for (const { action, resource } of assembly.grants(POLICY)) {
        assert.equal(action, 'cloudformation:DescribeStacks');
        assert.match(resource, /^\$\{(AWS::StackId|referenceto\w+AWSStackId\w*)\}$/);
      }
    });
  }

  it("covers a nested stack's root, although that holds no EKS resource", () => {
    const app = newApp();
    const outer = new cdk.NestedStack(new cdk.Stack(app, 'Main'), 'Outer');
    addCluster(new cdk.NestedStack(outer, 'Inner'), {});
    replaceHandlers(app, options);
    const assembly = new Assembly(app);

    const { Parameters } = assembly.one('CloudFormation::Stack', /^Outer/).Properties;
    const root = Object.keys(Parameters).find((name) => text(Parameters[name]) === '${AWS::StackId}');
    const granted = new Set(assembly.grants(POLICY).map(({ resource }) => resource));
    assert.deepEqual(granted, new Set(['${AWS::StackId}', `\${${root}}`]));
  });

  it("goes to the handlers' own roles", () => {
    const assembly = new Assembly(layoutApp(layouts[0], options));
    const rolesFor = (type) => {
      const policy = assembly.all('IAM::Policy', POLICY).find(({ id }) => assembly.one(type).DependsOn.includes(id));
      return policy.Properties.Roles.map((role) => text(role).match(/(OnEvent|IsComplete|Kubectl)Handler/)[1]);
    };

    assert.deepEqual(rolesFor('EKS-Cluster'), ['OnEvent', 'IsComplete']);
    assert.deepEqual(rolesFor('HelmChart'), ['Kubectl']);
  });

  it('names each policy after its stack, so that stacks can share a role', () => {
    const { app, cluster } = clusterApp();
    new eks.KubernetesManifest(new cdk.Stack(app, 'Team'), 'Settings', { cluster, manifest: [configMap('settings')] });
    replaceHandlers(app, options);

    for (const policy of new Assembly(app).all('IAM::Policy', POLICY)) {
      assert.match(text(policy.Properties.PolicyName), /AWS::StackId/);
    }
  });

  it('leaves an immutable role as it is', () => {
    const assembly = synthesize(options.permissions, (stack) => {
      const kubectlLambdaRole = iam.Role.fromRoleName(stack, 'Fixed', 'fixed', { mutable: false });
      return { kubectlLambdaRole, defaultCapacity: 1 };
    });

    assert.equal(assembly.all('KubernetesResource').length, 1);
    assert.equal(assembly.all('IAM::Policy', POLICY).length, 1);
  });
});
