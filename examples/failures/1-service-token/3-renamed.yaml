Description: The way out. A new logical id may have a new token, and the objects survive.

Resources:
  ShopOnPlatform:
    Type: Custom::AWSCDK-EKS-KubernetesResource
    Properties:
      ServiceToken: !ImportValue platform-KubectlServiceToken
      ClusterName: shared
      RoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Manifest: |
        [
          {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
          {"apiVersion": "v1", "kind": "ConfigMap",
           "metadata": {"name": "settings", "namespace": "shop"},
           "data": {"greeting": "hello"}}
        ]
