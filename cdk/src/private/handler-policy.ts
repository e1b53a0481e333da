import { Annotations, Aws, aws_iam as iam, CfnResource, Fn } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { handlerRoles } from './providers';

export interface HandlerPolicy {
  /** A construct in the resource's own stack. Resources that name the same scope and id share one policy. */
  readonly scope: Construct;
  readonly id: string;
  readonly statements: iam.PolicyStatement[];
}

/**
 * Lets a resource's handlers do something, through a policy in that resource's stack.
 *
 * The roles' default policies will not do. They often sit in a stack that the resource depends on, so naming
 * anything beside the resource would close a cycle. They also shrink before CloudFormation sends a removed resource
 * its Delete, whereas a separate policy outlives the resources that depend on it.
 */
export function grantToHandlers(resource: CfnResource, { scope, id, statements }: HandlerPolicy): void {
  const roles = handlerRoles(resource);
  if (roles.length === 0) {
    const actions = statements.flatMap((statement) => statement.actions).join(' and ');
    Annotations.of(resource).addWarning(
      `eks-cfn: the kubectl provider was imported without its role, so grant it ${actions} yourself.`,
    );
    return;
  }

  let policy = scope.node.tryFindChild(id) as iam.Policy | undefined;
  if (!policy) {
    // Stacks can share a role, and a policy silently overwrites another of the same name.
    const stackUuid = Fn.select(2, Fn.split('/', Aws.STACK_ID));
    policy = new iam.Policy(scope, id, { policyName: `${id}-${scope.node.addr.slice(-8)}-${stackUuid}`, statements });
    for (const role of roles) {
      role.attachInlinePolicy(policy);
    }
  }
  resource.node.addDependency(policy);
}
