// Reads what an app synthesized, from the files alone.

const fs = require('node:fs');
const path = require('node:path');
const { ZIPS } = require('../../scripts/handlers');
const { cdk } = require('./cdk');
const { standInHandlers } = require('./stand-ins');

const list = (value) => [value ?? []].flat();

class Assembly {
  constructor(app) {
    this.directory = app.synth().directory;
    this.files = fs
      .readdirSync(this.directory, { recursive: true })
      .filter((file) => file.endsWith('.template.json'))
      .sort();
    this.templates = Object.fromEntries(this.files.map((file) => [file, this.read(file)]));
    /** Every resource of every stack, with its template's `file` and its logical `id`. */
    this.resources = this.files.flatMap((file) =>
      Object.entries(this.templates[file].Resources ?? {}).map(([id, resource]) => ({ file, id, ...resource })),
    );
  }

  read(file) {
    return JSON.parse(fs.readFileSync(path.join(this.directory, file), 'utf8'));
  }

  /** The resources whose type ends with `type`, and whose logical id matches. */
  all(type, id = /./) {
    return this.resources.filter((resource) => resource.Type.endsWith(type) && id.test(resource.id));
  }

  one(type, id) {
    const found = this.all(type, id);
    if (found.length !== 1) {
      throw new Error(`expected one ${type} matching ${id}, found [${found.map((resource) => resource.id)}]`);
    }
    return found[0];
  }

  /** The functions that run an eks-cfn handler. */
  get swapped() {
    return this.all('Lambda::Function').filter((fn) => zipOf(fn) !== undefined);
  }

  get kubectlHandler() {
    return this.one('Lambda::Function', /^Handler|ProviderHandler/);
  }

  /** The framework function that the kubectl resources name as their service token. */
  get kubectlEntryPoint() {
    return this.all('Lambda::Function', /frameworkonEvent/).find((fn) => fn.file === this.kubectlHandler.file);
  }

  /** One `{ action, resource, condition }` for each pair that the policies with a matching logical id allow. */
  grants(id) {
    return this.all('IAM::Policy', id)
      .flatMap((policy) => policy.Properties.PolicyDocument.Statement)
      .flatMap(({ Action, Resource, Condition }) =>
        list(Action).flatMap((action) =>
          list(Resource).map((resource) => ({
            action,
            resource: text(resource),
            ...(Condition && { condition: Condition }),
          })),
        ),
      );
  }

  /** The content of the file asset with this S3 key, as a deployment of `Main` would upload it. */
  asset(key) {
    const { source } = this.read('Main.assets.json').files[path.parse(key).name];
    return fs.readFileSync(path.resolve(this.directory, source.path), 'utf8');
  }
}

/** The name of the stand-in zip that a function's code is, if any. */
function zipOf(fn) {
  const key = (zip) => `${cdk.FileSystem.fingerprint(path.join(standInHandlers(), zip))}.zip`;
  return ZIPS.find((zip) => fn.Properties.Code.S3Key === key(zip));
}

/** A value with its intrinsics written the way `Fn::Sub` would. */
function text(value) {
  if (typeof value === 'string') {
    return value;
  }
  if (value['Fn::Join']) {
    return value['Fn::Join'][1].map(text).join(value['Fn::Join'][0]);
  }
  return value['Fn::Sub'] ?? `\${${value.Ref ?? value['Fn::GetAtt']?.join('.') ?? JSON.stringify(value)}}`;
}

module.exports = { Assembly, text, zipOf };
