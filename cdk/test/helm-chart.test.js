const assert = require('node:assert/strict');
const { describe, it } = require('node:test');
const { cdk } = require('./support/cdk');
const { clusterApp, replaceHandlers } = require('./support/apps');
const { Assembly, text } = require('./support/assembly');
const { EksCfnHelmChart } = require('..');

const { aws_kms: kms, aws_secretsmanager: secrets } = cdk;

const POLICY = /EksCfnReadCredentials/;

function chartWith(makeSecret) {
  const { app, stack, cluster } = clusterApp();
  const chart = cluster.addHelmChart('Chart', { chart: 'greeter', repository: 'https://charts.example.com' });
  const secret = makeSecret(stack);
  return { app, secret, chart: EksCfnHelmChart.of(chart).useRepositoryCredentials(secret) };
}

function synthesize(makeSecret) {
  const { app } = chartWith(makeSecret);
  replaceHandlers(app);
  return new Assembly(app);
}

const newSecret = (stack) => new secrets.Secret(stack, 'Login');

describe('useRepositoryCredentials', () => {
  it("passes the secret's ARN, and lets the kubectl handler read that secret first", () => {
    const assembly = synthesize(newSecret);
    const chart = assembly.one('HelmChart');
    const policy = assembly.one('IAM::Policy', POLICY);
    const arn = { Ref: assembly.one('SecretsManager::Secret').id };

    assert.deepEqual(chart.Properties.RepositoryCredentialsArn, arn);
    assert.deepEqual(assembly.grants(POLICY), [{ action: 'secretsmanager:GetSecretValue', resource: text(arn) }]);
    assert.match(text(policy.Properties.Roles[0]), /KubectlHandlerRole/);
    assert.ok(chart.DependsOn.includes(policy.id));
  });

  it('allows for the unknown suffix of a secret imported by name', () => {
    const [grant] = synthesize((stack) => secrets.Secret.fromSecretNameV2(stack, 'Login', 'charts')).grants(POLICY);
    assert.match(grant.resource, /:secret:charts-\?{6}$/);
  });

  it("allows decrypting with the secret's key, through Secrets Manager only", () => {
    const assembly = synthesize(
      (stack) => new secrets.Secret(stack, 'Login', { encryptionKey: new kms.Key(stack, 'Key') }),
    );
    const { resource, condition } = assembly.grants(POLICY).find(({ action }) => action === 'kms:Decrypt');

    assert.equal(resource, `\${${assembly.one('KMS::Key').id}.Arn}`);
    assert.equal(text(condition.StringEquals['kms:ViaService']), 'secretsmanager.${AWS::Region}.amazonaws.com');
  });

  it('refuses a second secret', () => {
    const { chart, secret } = chartWith(newSecret);
    assert.throws(() => chart.useRepositoryCredentials(secret), /already has repository credentials/);
  });

  it('fails synthesis while the handler is the stock one', () => {
    assert.throws(() => chartWith(newSecret).app.synth(), /useRepositoryCredentials\(\) needs eks-cfn's handlers/);
  });
});
