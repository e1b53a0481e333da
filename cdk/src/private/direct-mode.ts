import { isDeepStrictEqual } from 'node:util';
import { aws_lambda as lambda, Lazy } from 'aws-cdk-lib';
import { Properties, renderedProperties } from './introspection';
import { KubectlProvider } from './providers';

/** `loggingConfig` is younger than the oldest supported aws-cdk-lib. */
type CfnFunction = lambda.CfnFunction & { loggingConfig?: { logFormat?: string; logGroup?: string } };

/**
 * Gives the function behind the service token the identity and surroundings of the kubectl handler.
 *
 * The cluster already trusts the handler's role and admits its security group. The handler itself stays deployed,
 * idle, so that switching back creates nothing.
 */
export function callDirectly(provider: KubectlProvider): void {
  const handler: CfnFunction = provider.onEvent.resource;
  const entry: CfnFunction = provider.entryPoint.resource;

  // Lazily, to follow what later aspects do to the handler.
  entry.role = Lazy.uncachedString({ produce: () => handler.role });
  entry.kmsKeyArn = Lazy.uncachedString({ produce: () => handler.kmsKeyArn });
  entry.memorySize = Lazy.uncachedNumber({ produce: () => handler.memorySize });
  entry.layers = Lazy.uncachedList({ produce: () => handler.layers });
  entry.environment = Lazy.uncachedAny({ produce: () => handler.environment });
  entry.ephemeralStorage = Lazy.uncachedAny({ produce: () => handler.ephemeralStorage });
  entry.vpcConfig = Lazy.uncachedAny({ produce: () => handler.vpcConfig });

  // The framework keeps only FATAL lines, which would hide the handler's log.
  if (entry.loggingConfig) {
    entry.loggingConfig = handler.loggingConfig ?? { logFormat: 'Text', logGroup: entry.loggingConfig.logGroup };
  }

  // The handler waits for its role's policies and for the VPC's routes.
  entry.node.addDependency(handler);
  entry.node.addValidation({ validate: () => findLostOverrides(handler, entry) });
}

/** Raw overrides on the handler cannot be copied. Losing one of these would cut the function off from the cluster. */
function findLostOverrides(handler: CfnFunction, entry: CfnFunction): string[] {
  const wanted = renderedProperties(handler);
  const actual = renderedProperties(entry);
  const lost = [
    ...(isDeepStrictEqual(wanted.Role, actual.Role) ? [] : ['Role']),
    ...(wanted.VpcConfig && !actual.VpcConfig ? ['VpcConfig'] : []),
    ...variableNames(wanted)
      .filter((name) => !variableNames(actual).includes(name))
      .map((name) => `Environment.Variables.${name}`),
  ];
  return lost.map(
    (property) =>
      `eks-cfn: with directKubectl this function does the work of ${handler.node.path}, but lacks that function's ` +
      `${property}. Apply the same override to both.`,
  );
}

function variableNames(properties: Properties): string[] {
  return Object.keys((properties.Environment as { Variables?: Properties } | undefined)?.Variables ?? {});
}
