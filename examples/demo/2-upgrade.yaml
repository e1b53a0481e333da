Description: One deployment, three EKS updates, which EKS takes only one at a time.

Resources:
  Cluster:
    Type: Custom::AWSCDK-EKS-Cluster
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Config:
        name: demo
        version: "1.33"
        roleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-control-plane
        resourcesVpcConfig:
          subnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
        logging:
          clusterLogging:
            - enabled: true
              types: [api]
        accessConfig:
          authenticationMode: API_AND_CONFIG_MAP

  Shop:
    Type: Custom::AWSCDK-EKS-KubernetesResource
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Manifest: |
        [
          {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
          {"apiVersion": "v1", "kind": "ConfigMap",
           "metadata": {"name": "settings", "namespace": "shop"},
           "data": {"greeting": "hello again"}}
        ]

Outputs:
  ClusterArn:
    Value: !GetAtt Cluster.Arn
