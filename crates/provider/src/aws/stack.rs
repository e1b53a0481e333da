//! Asks CloudFormation whether a stack is rolling back, which no event says.

use std::time::Duration;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::Stack;

use super::call;
use crate::{Context, Error};

/// The answer is optional, so a closed network gets only this long.
const PATIENCE: Duration = Duration::from_secs(4);

pub(crate) async fn rolling_back(cx: &Context, stack_id: &str) -> Option<bool> {
    let cx = cx.within(PATIENCE.min(cx.remaining() / 2));
    let client = Client::new(cx.aws().config());
    let stack = describe(&cx, &client, stack_id).await?;
    // A nested stack may be rolled back by its root without showing it, so its own "no" is not enough.
    match (is_rollback(&stack)?, stack.root_id()) {
        (false, Some(root)) => {
            let root = describe(&cx, &client, root).await?;
            Some(is_rollback(&root)? && root.stack_status()?.as_str().ends_with("IN_PROGRESS"))
        }
        (answer, _) => Some(answer),
    }
}

fn is_rollback(stack: &Stack) -> Option<bool> {
    Some(stack.stack_status()?.as_str().contains("ROLLBACK"))
}

async fn describe(cx: &Context, client: &Client, id: &str) -> Option<Stack> {
    match call(cx, "cloudformation:DescribeStacks", || {
        client.describe_stacks().stack_name(id).send()
    })
    .await
    {
        Ok(output) => output.stacks?.into_iter().next(),
        Err(error) => {
            tracing::info!(reason = %Error::from(error), "the stack's status is unknown");
            None
        }
    }
}
