import { aws_lambda as lambda, IResolveContext, Lazy, Tokenization } from 'aws-cdk-lib';
import { hasJsiiType } from './introspection';

const STOCK_LAYER_TYPES = [
  'aws-cdk-lib.lambda_layer_awscli.AwsCliLayer',
  'aws-cdk-lib.lambda_layer_node_proxy_agent.NodeProxyAgentLayer',
];

/**
 * Takes CDK's AWS CLI and proxy-agent layers off a function.
 *
 * Every other layer stays, since it may hold helm, a certificate bundle or an extension. The list is filtered
 * lazily, because later aspects can still add to it.
 */
export function detachStockLayers(fn: lambda.CfnFunction): void {
  const stockArns = fn.node.root.node
    .findAll()
    .filter((construct) => hasJsiiType(construct, STOCK_LAYER_TYPES))
    .map((layer) => (layer as lambda.LayerVersion).layerVersionArn);

  const layers = fn.layers ?? [];
  fn.layers = Lazy.uncachedList(
    { produce: (context) => elements(layers, context).filter((arn) => !stockArns.includes(arn)) },
    { omitEmpty: true },
  );
}

/** Opens a lazy list but leaves its elements as tokens, so that references to other stacks survive. */
function elements(list: string[], context: IResolveContext): string[] {
  const lazy = Tokenization.reverseList(list);
  return lazy ? (lazy.resolve(context) ?? []) : list;
}
