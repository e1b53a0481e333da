const { App, Stack, aws_eks: eks, aws_lambda: lambda } = require('aws-cdk-lib');
const { EksCfn, EksCfnManifest } = require('eks-cfn');

const app = new App({ outdir: 'cdk.out' });
const stack = new Stack(app, 'Main');
const cluster = new eks.Cluster(stack, 'Cluster', {
  version: eks.KubernetesVersion.of('1.34'),
  kubectlLayer: new lambda.LayerVersion(stack, 'Kubectl', { code: lambda.Code.fromAsset('kubectl-layer') }),
});
const namespace = cluster.addManifest('Shop', { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });

EksCfnManifest.of(namespace).moveToAsset();
EksCfn.of(app).replaceHandlers({ permissions: { detectRollbacks: true } });
app.synth();
