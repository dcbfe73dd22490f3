//! One service, and the reading of a user's groups from it.

use groupd_core::{
    UserName,
    provider::{Account, Disabled},
};
use groupd_http_client::shown;
use tokio::time::Instant;

use crate::{
    api::{Api, Call, Dialect},
    error::Result,
    generic::Generic,
    group::{Group, group_name},
    namesakes::Namesakes,
    nesting::Nesting,
    presets::{KnownUser, Matching, Preset, UserRecord},
};

pub(crate) enum Service {
    Generic(Generic),
    Preset(Box<dyn Preset>, Matching),
}

impl Service {
    pub(crate) fn dialect(&self) -> Dialect {
        match self {
            Self::Generic(_) => {
                Dialect { accept: "application/json", permission: "allow groupd to read every user's groups" }
            }
            Self::Preset(preset, _) => preset.dialect(),
        }
    }
}

pub(crate) struct HttpDirectory {
    pub(crate) api: Api,
    pub(crate) service: Service,
    pub(crate) known_user: Option<UserName>,
    pub(crate) nesting: Nesting,
    /// `None` if groups are named by id, or those of one name are to be one group.
    pub(crate) namesakes: Option<Namesakes>,
}

impl HttpDirectory {
    pub(crate) async fn groups(&self, user: &str, deadline: Instant) -> Result<Account> {
        let call = self.api.until(deadline);
        let (preset, matching) = match &self.service {
            Service::Generic(generic) => {
                return generic.lookup(call, user, self.known_user.as_deref()).await.map(Account::from);
            }
            Service::Preset(preset, matching) => (preset.as_ref(), matching),
        };
        let Some(record) = matching.choose(user, preset.find(call, user, matching.by).await?)? else {
            return preset.confirm_absence(call, user, self.known(matching)).await.map(|()| Account::Absent);
        };
        if !record.enabled && preset.confirm_disabled(call, &record).await? {
            return Ok(Account::Disabled(Disabled::Disabled));
        }
        let groups = self.groups_of(preset, call, &record).await?;
        groups
            .iter()
            .map(|group| group_name(group.name_in_answer()))
            .collect::<Result<_>>()
            .map(Account::Found)
    }

    pub(crate) async fn groups_of(
        &self,
        preset: &dyn Preset,
        call: Call<'_>,
        record: &UserRecord,
    ) -> Result<Vec<Group>> {
        let direct = preset.groups(call, record).await?;
        let mut groups = self.nesting.add_parents(preset, call, direct).await?;
        groups.iter().try_for_each(|group| group_name(&group.name).map(drop))?;
        if let Some(namesakes) = &self.namesakes {
            namesakes.settle(preset, call, &mut groups).await?;
        }
        Ok(groups)
    }

    pub(crate) fn known(&self, matching: &Matching) -> Option<KnownUser<'_>> {
        self.known_user.as_deref().map(|name| KnownUser { name, by: matching.by })
    }

    pub(crate) fn location(&self) -> String {
        match &self.service {
            Service::Generic(generic) => generic.origin.clone(),
            Service::Preset(preset, _) => shown(preset.base()),
        }
    }
}
