//! The system that swaps in the models that have loaded.

use crate::asset::{self, ModelAsset, PolicyAssetSystems, Swapper};
use crate::error::Result;
use crate::{BehaviorId, Engine, ThrongSystems};
use bevy_app::{App, PreUpdate};
use bevy_asset::{AssetTrackingSystems, Handle};
use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;

/// Does nothing in an app that has no asset server, or that has been set up already.
pub(super) fn install(app: &mut App) {
    if asset::register(app) {
        let order = PolicyAssetSystems.after(AssetTrackingSystems).before(ThrongSystems::Tick);
        app.configure_sets(PreUpdate, order);
        app.add_systems(PreUpdate, swap_policies.in_set(PolicyAssetSystems));
    }
}

fn swap_policies(mut engine: ResMut<Engine>, mut swapper: Swapper) {
    engine.bypass_change_detection().swap_policies(&mut swapper);
}

/// Ties a new behaviour's policies to their assets. It gets those that have loaded at once, so that
/// no tick goes without them.
pub(super) fn link_policies(
    world: &mut World,
    behavior: BehaviorId,
    assets: Vec<(String, Handle<ModelAsset>)>,
) -> Result {
    if assets.is_empty() {
        return Ok(());
    }
    for (name, model) in assets {
        world.resource_mut::<Engine>().set_policy_asset(behavior, &name, model)?;
    }
    if let Err(cause) = world.run_system_once(swap_policies) {
        log::error!("cannot use a model asset; add `ThrongPlugin` after `AssetPlugin`: {cause}");
    }
    Ok(())
}
