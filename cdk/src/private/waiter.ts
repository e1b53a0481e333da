import { CfnResource, Lazy, Stack } from 'aws-cdk-lib';
import { unknownLayout } from './errors';
import { declaredProperties } from './introspection';

const INTERVAL_SECONDS = 10;

/**
 * CloudFormation waits an hour at most. The intervals add up to 57.5 minutes, which leaves the rest to the polls
 * themselves, so that the waiter can still report its own timeout.
 */
const ATTEMPTS = 345;

const CONSTANT_RETRY = /"IntervalSeconds":\d+,"MaxAttempts":\d+,"BackoffRate":1(?=[,}])/g;

/** Makes the cluster provider's waiter poll every ten seconds rather than every minute. */
export function quickenWaiter(waiter: CfnResource): void {
  // Older releases declare the state machine as an untyped resource, with CloudFormation's own spelling.
  const { definitionString, DefinitionString } = declaredProperties(waiter);
  const stockDefinition = () => Stack.of(waiter).resolve(definitionString ?? DefinitionString);

  const retries = texts(stockDefinition()).flatMap((text) => text.match(CONSTANT_RETRY) ?? []);
  if (retries.length !== 1) {
    throw unknownLayout(waiter, 'the waiter does not have exactly one retry rule with a constant interval');
  }
  waiter.addPropertyOverride('DefinitionString', Lazy.uncachedAny({ produce: () => retime(stockDefinition()) }));
}

/** The definition is JSON text, cut into the pieces of an `Fn::Join` around its function ARNs. */
function pieces(definition: unknown): unknown[] {
  return (definition as { 'Fn::Join'?: [string, unknown[]] } | undefined)?.['Fn::Join']?.[1] ?? [];
}

function texts(definition: unknown): string[] {
  return pieces(definition).filter((piece) => typeof piece === 'string');
}

function retime(definition: unknown): unknown {
  const retry = `"IntervalSeconds":${INTERVAL_SECONDS},"MaxAttempts":${ATTEMPTS},"BackoffRate":1`;
  const retimed = pieces(definition).map((piece) =>
    typeof piece === 'string' ? piece.replace(CONSTANT_RETRY, retry) : piece,
  );
  return { 'Fn::Join': ['', retimed] };
}
