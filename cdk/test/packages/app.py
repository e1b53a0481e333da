from aws_cdk import App, Stack, aws_eks as eks, aws_lambda as lambda_
from eks_cfn import EksCfn, EksCfnManifest, ExtraPermissions

app = App(outdir="cdk.out")
stack = Stack(app, "Main")
cluster = eks.Cluster(
    stack,
    "Cluster",
    version=eks.KubernetesVersion.of("1.34"),
    kubectl_layer=lambda_.LayerVersion(stack, "Kubectl", code=lambda_.Code.from_asset("kubectl-layer")),
)
namespace = cluster.add_manifest("Shop", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})

EksCfnManifest.of(namespace).move_to_asset()
EksCfn.of(app).replace_handlers(permissions=ExtraPermissions(detect_rollbacks=True))
app.synth()
