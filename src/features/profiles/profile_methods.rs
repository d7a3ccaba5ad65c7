//! Setting a profile.

use crate::api::check::{self, flag, optional};
use crate::api::json;
use crate::api::method::Call;
use crate::api::request::Action;
use crate::error::Result;
use crate::features::profiles::profile_script::ProfileChange;

pub fn set_profile(call: &Call) -> Result<Action> {
    let [name, player_id, values, options, ..] = call.arguments;
    let (name, player, [replace]) =
        (call.name(name)?, check::player(player_id)?, check::options(options, ["replace"])?);
    let replaces = optional(replace, |replace| flag("replace", replace))?.unwrap_or(false) || values.is_absent();
    let values = optional(values.present(), json::profile)?.unwrap_or_default();
    Ok(Action::SetProfile(name, ProfileChange { player, values, replaces }))
}
