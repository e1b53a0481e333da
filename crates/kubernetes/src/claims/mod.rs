//! Who holds an object.
//!
//! CloudFormation creates a renamed resource before it deletes the old one, and on rollback deletes
//! the new one instead. One owner mark would lose the object in one of the two cases, so an object
//! carries a set of claims and goes with the last. Its methods are pure; callers write the result
//! back with the object's resource version, so that no concurrent claim is lost.

mod claim;
mod doubt;

use std::collections::BTreeSet;

use eks_cfn_provider::text::list;
use eks_cfn_provider::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use claim::{Change, Claim};
pub use doubt::spares_predecessor;

/// The annotation that holds the claims.
pub const ANNOTATION: &str = "eks-cfn/claims";

/// What CDK's prune labels begin with.
pub const PRUNE_PREFIX: &str = "aws.cdk.eks/prune-";

const VERSION: u32 = 1;

/// Whoever had the object before it carried claims: a resource that stock made, a person, or EKS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Predecessor {
    /// When it was joined.
    since: u64,
    /// Prune labels that it shares with a resource that joined it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    labels: BTreeSet<String>,
    /// Resources that have dropped their claim, so that a repeated Delete is not taken for the predecessor's.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    left: BTreeSet<String>,
}

/// All claims on one object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    version: u32,
    #[serde(default)]
    holders: Vec<Claim>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    predecessor: Option<Predecessor>,
    /// The prune labels on the object. One that no claim accounts for is a stock resource's claim.
    #[serde(skip)]
    labels: BTreeSet<String>,
}

/// How a resource comes to claim an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It is making the object, or its old properties name it.
    Owner,
    /// It found the object there.
    Joiner,
}

/// What shows that an object is a resource's to let go of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// A claim that this very request added. For undoing a failed Create.
    ThisRequest,
    /// Its claim. For the Delete of a resource that was never created.
    Claim,
    /// Its claim or prune label. For pruning.
    Mark,
    /// Its properties naming the object, as with stock. For an ordinary Delete.
    Declaration,
}

/// What is to become of an object that a resource has let go of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It was not this resource's. Nothing changes.
    NotOurs,
    /// These others still hold it.
    Held(String),
    /// Only the predecessor is left: see [`spares_predecessor`].
    Inherited {
        /// When it was joined.
        since: u64,
    },
    /// Nobody holds it.
    Free,
}

impl Claims {
    /// The claims on `object`, as `me` sees them. An absent object (null) has none.
    pub fn read(object: &Value, me: &Claim) -> Result<Self> {
        let mut claims = match object["metadata"]["annotations"][ANNOTATION]
            .as_str()
            .map(serde_json::from_str::<Self>)
        {
            None => Self { version: VERSION, ..Self::default() },
            Some(Ok(claims)) if claims.version == VERSION => claims,
            Some(_) => {
                return Err(Error::new(format!(
                    "The annotation {ANNOTATION} on {} {} is damaged or comes from a newer \
                     eks-cfn. Upgrade the handler, or remove the annotation.",
                    object["kind"].as_str().unwrap_or("object"),
                    object["metadata"]["name"].as_str().unwrap_or_default(),
                )));
            }
        };
        let present =
            object["metadata"]["labels"].as_object().into_iter().flatten().map(|(label, _)| label);
        let accounted = claims.accounted_labels();
        let is_prune = |it: &&String| {
            it.starts_with(PRUNE_PREFIX) || me.labels.contains(*it) || accounted.contains(*it)
        };
        claims.labels = present.filter(is_prune).cloned().collect();
        Ok(claims)
    }

    /// The annotation's value. `None` if there is nothing to record.
    pub fn annotation(&self) -> Option<String> {
        (!self.holders.is_empty() || self.predecessor.is_some())
            .then(|| serde_json::to_string(self).unwrap_or_default())
    }

    /// The prune labels that the object should carry, besides those that the latest holder declares.
    pub fn labels(&self) -> &BTreeSet<String> {
        &self.labels
    }

    /// The claim that `me` already has.
    pub fn own(&self, me: &Claim) -> Option<&Claim> {
        self.holders.iter().find(|claim| claim.is(me))
    }

    /// The claims of all other resources.
    pub fn others<'a>(&'a self, me: &'a Claim) -> impl Iterator<Item = &'a Claim> {
        self.holders.iter().filter(|claim| !claim.is(me))
    }

    /// Whether a holder is left that has recorded nothing about itself.
    pub fn has_silent_holder(&self) -> bool {
        self.predecessor.is_some() || !self.loose_labels().is_empty()
    }

    /// Whether a Create without `Overwrite` may take the object. `Ok` holds the names of those it
    /// joins, if any, and `Err` those of the holders that stand in the way.
    pub fn admit(&self, me: &Claim, same_content: bool) -> Result<Option<String>, String> {
        if self.own(me).is_some() || !self.labels.is_disjoint(&me.labels) {
            return Ok(self.names(me).filter(|_| self.others(me).next().is_some()));
        }
        let sibling = self.holders.iter().any(|claim| claim.stack == me.stack);
        let stock_twin = self.holders.is_empty() && !self.labels.is_empty() && same_content;
        match self.names(me) {
            names if sibling || stock_twin => Ok(names),
            names => Err(names.unwrap_or_else(|| "something outside this stack".to_owned())),
        }
    }

    /// Adds or renews the claim of `me`. `previous` is the digest of what its old properties declared.
    pub fn add(&mut self, mut me: Claim, arrival: Arrival, previous: Option<&str>, now: u64) {
        let before = self
            .own(&me)
            .map(|claim| claim.content.as_str())
            .or(previous)
            .filter(|it| *it != me.content);
        let reverts = self.own(&me).is_some_and(|own| own.is_reverted_by(&me, now));
        me.change = before.map(|from| Change {
            from: from.to_owned(),
            request: me.request.clone(),
            at: now,
            reverts,
        });
        if let Some(index) = self.holders.iter().position(|claim| claim.is(&me)) {
            let old = self.holders.remove(index);
            (me.request, me.change) = (old.request, me.change.or(old.change));
            let dropped = &old.labels - &me.labels;
            self.holders.insert(index, me);
            return self.drop_labels(&dropped);
        }
        let loose = self.loose_labels();
        let shared = &loose & &me.labels;
        let returning =
            self.predecessor.as_mut().is_some_and(|predecessor| predecessor.left.remove(&me.key()));
        match arrival {
            Arrival::Owner if !returning => self.predecessor = None,
            Arrival::Joiner
                if self.holders.is_empty() && loose.is_empty() || !shared.is_empty() =>
            {
                let predecessor = self.predecessor.get_or_insert_default();
                predecessor.since = now;
                predecessor.labels.extend(shared);
            }
            _ => {}
        }
        self.holders.push(me);
    }

    /// Drops the claim of `me`, if `proof` shows that it has one.
    pub fn release(&mut self, me: &Claim, proof: Proof) -> Fate {
        let index = self.holders.iter().position(|claim| claim.is(me));
        let has_left = self
            .predecessor
            .as_ref()
            .is_some_and(|predecessor| predecessor.left.contains(&me.key()));
        match index {
            Some(index)
                if proof != Proof::ThisRequest || self.holders[index].request == me.request =>
            {
                let claim = self.holders.remove(index);
                if let Some(predecessor) = &mut self.predecessor {
                    predecessor.left.insert(me.key());
                }
                self.drop_labels(&claim.labels);
            }
            // A repeated Delete. The first one has decided, while the stack still showed why.
            None if has_left => return Fate::NotOurs,
            None if proof == Proof::Declaration
                || proof == Proof::Mark && !self.labels.is_disjoint(&me.labels) =>
            {
                self.predecessor = None;
                self.drop_labels(&me.labels);
            }
            _ => return Fate::NotOurs,
        }
        match (self.names(me), &self.predecessor) {
            (Some(names), _) => Fate::Held(names),
            (None, Some(predecessor)) => Fate::Inherited { since: predecessor.since },
            (None, None) => Fate::Free,
        }
    }

    /// Takes `labels` off the object, except those that a remaining claim needs.
    pub fn drop_labels(&mut self, labels: &BTreeSet<String>) {
        let needed = self.accounted_labels();
        self.labels.retain(|label| !labels.contains(label) || needed.contains(label));
    }

    /// Forgets the predecessor, once it is clear that nothing is kept for its sake.
    pub fn disinherit(&mut self) {
        let labels =
            self.predecessor.take().map(|predecessor| predecessor.labels).unwrap_or_default();
        self.drop_labels(&labels);
    }

    /// Drops every claim but that of `me`, when what they held is gone.
    pub fn retain_only(&mut self, me: &Claim) {
        self.holders.retain(|claim| claim.is(me));
        self.disinherit();
    }

    fn accounted_labels(&self) -> BTreeSet<String> {
        let inherited = self.predecessor.iter().flat_map(|predecessor| &predecessor.labels);
        self.holders.iter().flat_map(|claim| &claim.labels).chain(inherited).cloned().collect()
    }

    fn loose_labels(&self) -> BTreeSet<String> {
        &self.labels - &self.accounted_labels()
    }

    /// The holders other than `me`, in words.
    fn names(&self, me: &Claim) -> Option<String> {
        let stack =
            |claim: &Claim| claim.stack.split('/').nth(1).unwrap_or(&claim.stack).to_owned();
        let named =
            self.others(me).map(|claim| format!("{} of stack {}", claim.logical_id, stack(claim)));
        let labelled = self
            .loose_labels()
            .into_iter()
            .map(|label| format!("the resource with prune label {label}"));
        Some(list(named.chain(labelled), 5)).filter(|names| !names.is_empty())
    }
}

#[cfg(test)]
mod tests;
