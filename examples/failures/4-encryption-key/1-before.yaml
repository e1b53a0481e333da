Description: A cluster whose secrets are encrypted.

Resources:
  Key:
    Type: AWS::KMS::Key
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      EnableKeyRotation: true

  Cluster:
    Type: Custom::AWSCDK-EKS-Cluster
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Config:
        name: vault
        version: "1.34"
        roleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-control-plane
        resourcesVpcConfig:
          subnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
        encryptionConfig:
          - provider:
              keyArn: !GetAtt Key.Arn
            resources: [secrets]
