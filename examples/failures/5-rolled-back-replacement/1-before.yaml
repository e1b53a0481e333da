Description: A cluster whose attributes are read both directly and through a lookup.

Resources:
  Cluster:
    Type: Custom::AWSCDK-EKS-Cluster
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      Config:
        name: blue
        version: "1.34"
        roleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-control-plane
        resourcesVpcConfig:
          subnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]

  Attributes:
    Type: Custom::EKS-ClusterAttributes
    Properties:
      ServiceToken: !ImportValue eks-cfn-ClusterServiceToken
      AssumeRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/eks-admin
      ClusterName: !Ref Cluster

  IngressRule:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !GetAtt Attributes.ClusterSecurityGroupId
      IpProtocol: tcp
      FromPort: 443
      ToPort: 443
      CidrIp: 10.0.0.0/16

Outputs:
  ClusterName:
    Value: !Ref Cluster
  ArnFromCluster:
    Description: Stale after a rolled-back replacement.
    Value: !GetAtt Cluster.Arn
  ArnFromLookup:
    Description: Follows the Ref back.
    Value: !GetAtt Attributes.Arn
  GroupFromCluster:
    Value: !GetAtt Cluster.ClusterSecurityGroupId
  GroupFromLookup:
    Value: !GetAtt Attributes.ClusterSecurityGroupId
