//! One JSON object per line, from this project's code only.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(super) fn init() {
    // Libraries log whole requests and events, so no setting can turn them on.
    let ours = Targets::new().with_target("eks_cfn", Level::INFO);
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    tracing_subscriber::registry().with(json.with_filter(ours)).init();

    // A formatted panic message can quote the data that caused it, so only the place is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panic");
    }));
}
