//! The configuration in use.

use std::sync::Arc;

use groupd_admission::{ChainChoice, Policy};
use groupd_core::{Chain, Error, Resolver};
use groupd_yunikorn::YuniKorn;

use crate::{Api, Webhook};

/// Everything that one configuration decides.
pub struct Live {
    /// The chains and their providers.
    pub resolver: Arc<Resolver>,
    /// The API's listener.
    pub api: Api,
    /// The webhook's listener.
    pub webhook: Option<Webhook>,
    /// The source of YuniKorn's queues.
    pub yunikorn: Option<YuniKorn>,
    /// The term of the bound on memory that follows from the providers.
    pub directories_bytes: u64,
}

impl Live {
    pub(crate) fn policy(&self) -> Option<&Policy> {
        self.webhook.as_ref().map(|webhook| &*webhook.policy)
    }

    pub(crate) fn chain(&self, choice: ChainChoice<'_>) -> Result<&Chain, Error> {
        self.resolver.chain(choice.name(self.policy()))
    }
}
