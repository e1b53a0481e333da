//! KMS keys and their aliases.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::arn::Scope;

#[derive(Default)]
pub(super) struct Keys {
    aliases: HashMap<String, String>,
}

impl Keys {
    pub fn set_alias(&mut self, alias_arn: &str, key_arn: &str) {
        self.aliases.insert(alias_arn.to_owned(), key_arn.to_owned());
    }

    /// The key ARN behind any of a key's four spellings: id, ARN, alias name and alias ARN.
    pub fn resolve(&self, scope: &Scope, key: &str) -> String {
        let arn = if key.starts_with("arn:") {
            key.to_owned()
        } else if key.starts_with("alias/") {
            scope.arn("kms", key)
        } else {
            scope.arn("kms", &format!("key/{key}"))
        };
        if let Some(target) = self.aliases.get(&arn) {
            return target.clone();
        }
        let Some((home, _)) = arn.split_once(":alias/") else {
            return arn;
        };
        let mut id = [0u8; 16];
        id.copy_from_slice(&Sha256::digest(arn.as_bytes())[..16]);
        format!("{home}:key/{}", Uuid::from_bytes(id))
    }
}
