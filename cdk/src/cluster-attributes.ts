import { aws_eks as eks, CustomResource } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { requireReplacedHandler } from './private/coverage';
import { creationRole, ResourceType, serviceToken, soleResource } from './private/resources';

/**
 * Which cluster to look up.
 */
export interface ClusterAttributesProps {
  /**
   * A `Cluster` or `FargateCluster` of `aws-eks`.
   */
  readonly cluster: eks.Cluster;

  /**
   * Any text; changing it forces a fresh read.
   *
   * @default - the attributes are read whenever the cluster's name changes
   */
  readonly revision?: string;
}

/**
 * Reads a cluster's attributes from EKS, by the name that the stack currently holds.
 *
 * When a cluster's replacement is rolled back, CloudFormation restores the name but can keep the attributes of the
 * deleted cluster. This resource depends on the name alone, so the rollback makes it read them again.
 *
 * @example
 * const live = new ClusterAttributes(stack, 'Live', { cluster });
 * new CfnOutput(stack, 'SecurityGroup', { value: live.clusterSecurityGroupId });
 */
export class ClusterAttributes extends Construct {
  /** The cluster's name. */
  public readonly clusterName: string;
  /** The cluster's ARN. */
  public readonly clusterArn: string;
  /** The URL of the Kubernetes API server. */
  public readonly clusterEndpoint: string;
  /** The API server's certificate authority, in base64. */
  public readonly clusterCertificateAuthorityData: string;
  /** The security group that EKS made for the cluster. */
  public readonly clusterSecurityGroupId: string;
  /** The KMS key that encrypts secrets, or an empty string. */
  public readonly clusterEncryptionConfigKeyArn: string;
  /** The OpenID Connect issuer, with `https://`. */
  public readonly clusterOpenIdConnectIssuerUrl: string;
  /** The OpenID Connect issuer, without `https://`. */
  public readonly clusterOpenIdConnectIssuer: string;

  public constructor(scope: Construct, id: string, props: ClusterAttributesProps) {
    super(scope, id);

    const cluster = soleResource(props.cluster, ResourceType.CLUSTER);
    const lookup = new CustomResource(this, 'Resource', {
      resourceType: ResourceType.CLUSTER_ATTRIBUTES,
      serviceToken: serviceToken(cluster),
      properties: {
        ClusterName: cluster.ref,
        AssumeRoleArn: creationRole(cluster).roleArn,
        Revision: props.revision,
      },
    });
    requireReplacedHandler(soleResource(lookup, ResourceType.CLUSTER_ATTRIBUTES), 'ClusterAttributes');

    this.clusterName = lookup.getAttString('Name');
    this.clusterArn = lookup.getAttString('Arn');
    this.clusterEndpoint = lookup.getAttString('Endpoint');
    this.clusterCertificateAuthorityData = lookup.getAttString('CertificateAuthorityData');
    this.clusterSecurityGroupId = lookup.getAttString('ClusterSecurityGroupId');
    this.clusterEncryptionConfigKeyArn = lookup.getAttString('EncryptionConfigKeyArn');
    this.clusterOpenIdConnectIssuerUrl = lookup.getAttString('OpenIdConnectIssuerUrl');
    this.clusterOpenIdConnectIssuer = lookup.getAttString('OpenIdConnectIssuer');
  }
}
