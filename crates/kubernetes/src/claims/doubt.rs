//! The one question about claims that an object cannot answer by itself.

use eks_cfn_provider::Context;

/// For this long, the Delete after a join may belong to a rollback.
const DOUBT_SECONDS: u64 = 24 * 3600;

/// Why something that was there before this resource must outlive it, if it must.
///
/// Stock would delete it. That is right unless a rollback is undoing the join.
pub async fn spares_predecessor(cx: &Context, since: u64) -> Option<&'static str> {
    match cx.rolling_back().await {
        Some(true) => Some("it was there before this resource, and the stack is rolling back"),
        None if eks_cfn_provider::text::now() < since + DOUBT_SECONDS => Some(
            "it was there before this resource joined it less than a day ago, and without \
             cloudformation:DescribeStacks a rollback cannot be ruled out",
        ),
        _ => None,
    }
}
