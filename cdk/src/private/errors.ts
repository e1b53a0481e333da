import { IConstruct } from 'constructs';

/** An error that leads with the construct it is about, as CDK's validation messages do. */
export function refusal(subject: IConstruct, reason: string): Error {
  return new Error(`[${subject.node.path}] eks-cfn: ${reason}`);
}

/** For an EKS construct that is not built the way any tested aws-cdk-lib builds it. */
export function unknownLayout(subject: IConstruct, finding: string): Error {
  return refusal(
    subject,
    `unknown layout: ${finding}. Upgrade eks-cfn, use a version of aws-cdk-lib that it supports, ` +
      'or call replaceHandlers() on a scope that leaves this construct out.',
  );
}
