import * as fs from 'node:fs';
import * as path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { aws_lambda as lambda, aws_s3_assets as assets, Stack } from 'aws-cdk-lib';
import { refusal } from './errors';
import { Properties, renderedProperties } from './introspection';

export const PACKAGED_HANDLERS = path.join(__dirname, '..', '..', 'handlers');

const ASSET_ID = 'EksCfnCode';
const RUNTIME = 'provided.al2023';

/** The kubectl layers hold an x86-64 helm. */
const ARCHITECTURE = 'x86_64';

/** Makes a function run the `bootstrap` in `zip`, and fails synthesis if anything undoes that. */
export function replaceCode(fn: lambda.CfnFunction, zip: string): void {
  if (!fs.existsSync(zip)) {
    throw refusal(fn, `${zip} does not exist. Reinstall eks-cfn, or set handlerDirectory to a build of the handlers.`);
  }
  // Lambda copies its code, so a staging bucket may expire it. The oldest supported releases ignore `deployTime`.
  const asset = new assets.Asset(fn, ASSET_ID, { path: zip, deployTime: true } as assets.AssetProps);
  asset.addResourceMetadata(fn, 'Code');

  fn.code = { s3Bucket: asset.s3BucketName, s3Key: asset.s3ObjectKey };
  fn.runtime = RUNTIME;
  fn.handler = 'bootstrap';
  fn.architectures = [ARCHITECTURE];

  const expected = {
    Runtime: RUNTIME,
    Architectures: [ARCHITECTURE],
    Code: { S3Bucket: asset.s3BucketName, S3Key: asset.s3ObjectKey },
  };
  fn.node.addValidation({ validate: () => findOverrides(fn, expected) });
}

export function hasReplacedCode(fn: lambda.CfnFunction): boolean {
  return fn.node.tryFindChild(ASSET_ID) !== undefined;
}

/** Such a function would deploy without complaint, and fail at the next change to a resource that it serves. */
function findOverrides(fn: lambda.CfnFunction, expected: Properties): string[] {
  const actual = renderedProperties(fn);
  return Object.entries(Stack.of(fn).resolve(expected))
    .filter(([name, value]) => !isDeepStrictEqual(actual[name], value))
    .map(
      ([name, value]) =>
        `eks-cfn: this handler needs ${name} ${JSON.stringify(value)}, but another aspect or an override set ` +
        `${JSON.stringify(actual[name])}. Keep that change off the EKS providers` +
        (name === 'Runtime' ? '; CustomResourceConfig.addLambdaRuntime() is a common cause.' : '.'),
    );
}
