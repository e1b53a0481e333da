//! Follows changes to EKS clusters and Fargate profiles to their end.

use std::process::ExitCode;

use eks_cfn_provider::{Role, serve};

fn main() -> ExitCode {
    serve(Role::IsComplete, eks_cfn_cluster::Clusters)
}
