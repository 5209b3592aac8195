//! `GetUsage`.

use lanes_core::Millis;
use lanes_proto::v1::{GetUsageRequest, UsageReport};

use super::{Api, Call, request};
use crate::error::{Result, off_loop};
use crate::{clock, store};

impl Api {
    pub(super) async fn get_usage(
        &self,
        Call { caller, request, .. }: Call<GetUsageRequest>,
    ) -> Result<UsageReport> {
        caller.must_be_person("see every task")?;
        let age = request::duration(request.since, "since")?.unwrap_or(u64::MAX);
        let since = Millis(clock::now().wall.0.saturating_sub(age));
        let database = self.home.database();
        off_loop(move || Ok(store::usage_report(&database, since, request.by())?)).await
    }
}
