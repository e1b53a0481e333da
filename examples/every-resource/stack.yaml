Description: Every resource type that eks-cfn serves, in plain CloudFormation.

Parameters:
  AdminRoleArn:
    Type: String
    Description: >-
      The role that creates the cluster and so administers it. The three handlers must be allowed
      to assume it.
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets in at least two zones.

Resources:
  ControlPlaneRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: eks.amazonaws.com
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSClusterPolicy

  PodRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: eks-fargate-pods.amazonaws.com
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSFargatePodExecutionRolePolicy

  Cluster:
    Type: Custom::AWSCDK-EKS-Cluster
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Ref AdminRoleArn
      Config:
        name: example
        version: "1.34"
        roleArn: !GetAtt ControlPlaneRole.Arn
        resourcesVpcConfig:
          subnetIds: !Ref SubnetIds
        tags:
          team: platform

  # Read attributes here rather than from Cluster: these stay true after a rolled-back replacement.
  Attributes:
    Type: Custom::EKS-ClusterAttributes
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Ref AdminRoleArn
      ClusterName: !Ref Cluster

  Profile:
    Type: Custom::AWSCDK-EKS-FargateProfile
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Ref AdminRoleArn
      Config:
        clusterName: !Ref Cluster
        podExecutionRoleArn: !GetAtt PodRole.Arn
        subnets: !Ref SubnetIds
        selectors:
          - namespace: shop

  Shop:
    Type: Custom::AWSCDK-EKS-KubernetesResource
    DependsOn: Profile
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Ref AdminRoleArn
      Manifest: |
        [
          {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
          {"apiVersion": "v1", "kind": "ConfigMap",
           "metadata": {"name": "settings", "namespace": "shop"},
           "data": {"greeting": "hello"}}
        ]

  Currency:
    Type: Custom::AWSCDK-EKS-KubernetesPatch
    DependsOn: Shop
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Ref AdminRoleArn
      ResourceName: configmap/settings
      ResourceNamespace: shop
      PatchType: merge
      ApplyPatchJson: '{"data": {"currency": "EUR"}}'
      RestorePatchJson: '{"data": {"currency": null}}'

  CurrencyInUse:
    Type: Custom::AWSCDK-EKS-KubernetesObjectValue
    DependsOn: Currency
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Ref AdminRoleArn
      ObjectType: configmap
      ObjectName: settings
      ObjectNamespace: shop
      JsonPath: .data.currency
      TimeoutSeconds: 60

  Podinfo:
    Type: Custom::AWSCDK-EKS-HelmChart
    DependsOn: Shop
    Properties:
      ServiceToken: !ImportValue eks-cfn-KubectlServiceToken
      ClusterName: !Ref Cluster
      RoleArn: !Ref AdminRoleArn
      Release: podinfo
      Namespace: shop
      Repository: https://stefanprodan.github.io/podinfo
      Chart: podinfo
      Version: 6.7.1
      Values: '{"replicaCount": 2}'

Outputs:
  Endpoint:
    Value: !GetAtt Attributes.Endpoint
  ProfileArn:
    Value: !GetAtt Profile.fargateProfileArn
  Currency:
    Value: !GetAtt CurrencyInUse.Value
