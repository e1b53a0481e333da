const { cdk, featureFlags } = require('./cdk');
const { addCluster, configMap, fixture } = require('./apps');
const { EksCfn, EksCfnManifest } = require('../..');

const { aws_eks: eks, aws_s3_assets: assets } = cdk;

/** About 360 KB in all. Each stays small enough for kubectl's last-applied annotation. */
function dashboards() {
  const panels = Array.from({ length: 1000 }, (_, id) => ({ id, query: `requests_total{shard="${id}"}` }));
  return Array.from({ length: 6 }, (_, n) => configMap(`dashboard-${n}`, { 'panels.json': JSON.stringify(panels) }));
}

/** A small but complete app. Its `after` revision differs by a cluster tag and one ConfigMap value. */
function sampleApp({ outdir, revision, handlerDirectory }) {
  const after = revision === 'after';
  // The `cdk` command turns the same metadata on.
  const context = { ...featureFlags, 'aws:cdk:enable-path-metadata': true, 'aws:cdk:enable-asset-metadata': true };
  const app = new cdk.App({ outdir, context });
  const stack = new cdk.Stack(app, 'Sample');

  const cluster = addCluster(stack, {
    clusterName: 'sample',
    tags: { team: 'shop', ...(after && { tier: 'gold' }) },
  });
  cluster.addFargateProfile('Shop', { selectors: [{ namespace: 'shop' }] });

  const shop = cluster.addManifest(
    'Shop',
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },
    {
      ...configMap('settings', { logLevel: after ? 'debug' : 'info' }),
      metadata: { name: 'settings', namespace: 'shop' },
    },
  );

  EksCfnManifest.of(cluster.addManifest('Dashboards', ...dashboards())).moveToAsset();

  const patch = new eks.KubernetesPatch(stack, 'LabelShop', {
    cluster,
    resourceName: 'namespace/shop',
    applyPatch: { metadata: { labels: { owner: 'shop' } } },
    restorePatch: { metadata: { labels: { owner: null } } },
  });
  patch.node.addDependency(shop);

  const chart = cluster.addHelmChart('Greeter', {
    chartAsset: new assets.Asset(stack, 'GreeterChart', { path: fixture('chart') }),
    release: 'greeter',
    namespace: 'shop',
    values: { greeting: 'welcome' },
  });
  chart.node.addDependency(shop);

  EksCfn.of(app).replaceHandlers({ handlerDirectory });
  return app;
}

module.exports = { sampleApp };
