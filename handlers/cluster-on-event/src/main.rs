//! Starts changes to EKS clusters and Fargate profiles.

use std::process::ExitCode;

use eks_cfn_provider::{Role, serve};

fn main() -> ExitCode {
    serve(Role::OnEvent, eks_cfn_cluster::Clusters)
}
