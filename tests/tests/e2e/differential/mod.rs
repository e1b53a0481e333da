//! The same events through CDK's own handler and ours. Its end state is the judge.

mod bookkeeping;
mod departures;
mod manifests;
mod samples;
