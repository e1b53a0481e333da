Description: Another upgrade, with a Service whose port is out of range. The stack rolls back.

Resources:
  Cluster:
    Type: Custom::AWSCDK-EKS-Cluster
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Config:
        name: demo
        version: "1.34"
        roleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-control-plane
        resourcesVpcConfig:
          subnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
        logging:
          clusterLogging:
            - enabled: true
              types: [api, audit]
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
           "data": {"greeting": "this is rolled back"}}
        ]

  Web:
    Type: Custom::AWSCDK-EKS-KubernetesResource
    DependsOn: Shop
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Manifest: |
        [
          {"apiVersion": "v1", "kind": "Service",
           "metadata": {"name": "web", "namespace": "shop"},
           "spec": {"ports": [{"port": 80800}]}}
        ]

Outputs:
  ClusterArn:
    Value: !GetAtt Cluster.Arn
