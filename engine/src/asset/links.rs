//! Ties a behaviour's policies to assets, and swaps each in when its asset changes.

use super::ModelAsset;
use crate::crowd::{Crowd, Shared};
use crate::error::{Error, Result};
use crate::{BehaviorId, Engine, Fault, FaultKind, Model, Policy};
use bevy_asset::{AssetLoadError, AssetServer, Assets, Handle, LoadState};
use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;
use std::sync::{Arc, Weak};
use throng_policies::LoadError;

/// Where, in `PreUpdate`, the models that have loaded are swapped in.
#[derive(SystemSet, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PolicyAssetSystems;

/// A message that a model asset has become one of a behaviour's policies, at first or on a reload.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyLoaded {
    /// The behaviour.
    pub behavior: BehaviorId,
    /// The policy's name in it, such as `"default"`.
    pub name: String,
    /// Its new [`Engine::policy_version`].
    pub version: u32,
}

/// One named policy that follows an asset.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) name: String,
    handle: Handle<ModelAsset>,
    /// The latest load that was tried, whether or not it fitted.
    tried: Weak<Model>,
    /// The latest failure that was reported.
    reported: Weak<AssetLoadError>,
}

impl Link {
    pub(crate) fn new(name: String, handle: Handle<ModelAsset>) -> Self {
        Self { name, handle, tried: Weak::new(), reported: Weak::new() }
    }
}

/// Whether `now` is other than what was seen last, which it then becomes.
fn is_news<T>(seen: &mut Weak<T>, now: &Arc<T>) -> bool {
    !std::mem::replace(seen, Arc::downgrade(now)).ptr_eq(seen)
}

impl Engine {
    /// Makes the policy of this name follow an asset, as
    /// [`Behavior::policy_asset`](crate::Behavior::policy_asset) does. The present one stays until
    /// the asset has loaded. [`Self::set_policy`] lets go of the asset.
    ///
    /// # Errors
    /// If there is no policy of this name.
    pub fn set_policy_asset(
        &mut self,
        behavior: BehaviorId,
        name: &str,
        model: Handle<ModelAsset>,
    ) -> Result<(), Error> {
        let (crowd, _) = self.crowd_mut(behavior).ok_or(Error::UnknownBehavior)?;
        crowd.policy_index(name)?;
        crowd.assets.retain(|link| link.name != name);
        crowd.assets.push(Link::new(name.to_owned(), model));
        Ok(())
    }
}

/// It compares, and reads no asset messages, so that a link made at any time misses nothing.
pub(super) fn swap_policies(
    mut engine: ResMut<Engine>,
    (models, server): (Res<Assets<ModelAsset>>, Res<AssetServer>),
    mut loaded: MessageWriter<PolicyLoaded>,
    mut faults: MessageWriter<Fault>,
) {
    let engine = engine.bypass_change_detection();
    for index in 0..engine.crowds.len() {
        let linked = engine.crowds[index].as_ref().filter(|crowd| !crowd.assets.is_empty());
        let Some(behavior) = linked.map(|crowd| crowd.id) else { continue };
        let Ok((crowd, shared, headroom)) = engine.growing(behavior) else { continue };
        let mut links = std::mem::take(&mut crowd.assets);
        for Link { name, handle, tried, reported } in &mut links {
            if let Some(asset) = models.get(&*handle).filter(|asset| is_news(tried, &asset.0)) {
                let model = asset.model();
                match crowd.set_policy(name, Arc::new(model.clone()), shared, headroom) {
                    Ok(()) => {
                        let version = crowd.policy_version(name).unwrap_or_default();
                        log::info!(
                            "`{}` is now version {version} of the policy `{name}` of the behaviour `{}`",
                            model.name(),
                            crowd.name
                        );
                        loaded.write(PolicyLoaded { behavior, name: name.clone(), version });
                    }
                    Err(error) => {
                        let fault = not_loaded(crowd, shared, name, &error);
                        log::error!("{fault}");
                        faults.write(fault);
                    }
                }
            }
            // Bevy has logged this one.
            if let Some(LoadState::Failed(error)) = server.get_load_state(&*handle)
                && is_news(reported, &error)
            {
                let exact = match &*error {
                    AssetLoadError::AssetLoaderError(error) => {
                        error.error().downcast_ref::<LoadError>()
                    }
                    _ => None,
                };
                // A loader's error ends in a line break, and perhaps a backtrace.
                let cause = exact.map_or_else(
                    || error.to_string().lines().take(1).collect(),
                    LoadError::to_string,
                );
                faults.write(not_loaded(crowd, shared, name, &cause));
            }
        }
        crowd.assets = links;
    }
}

/// It does not wait in the engine's outbox, since a game may be paused while it loads.
fn not_loaded(
    crowd: &Crowd,
    shared: &mut Shared,
    name: &str,
    cause: &dyn std::fmt::Display,
) -> Fault {
    shared.faults.total += 1;
    let outcome = match crowd.policy_version(name) {
        Some(0) => format!("the agents of the policy `{name}` are still waiting"),
        _ => format!("the policy `{name}` stays as it was"),
    };
    let detail = Some(format!("{cause}; {outcome}").into());
    Fault { detail, ..crowd.fault(FaultKind::PolicyNotLoaded, None) }
}

/// Gives a new behaviour the models that have loaded already, so that no tick goes without them.
pub(crate) fn swap_policies_now(world: &mut World, behavior: BehaviorId) {
    let crowd = world.resource::<Engine>().crowd(behavior);
    if crowd.is_some_and(|crowd| !crowd.assets.is_empty())
        && let Err(cause) = world.run_system_once(swap_policies)
    {
        log::error!("cannot use a model asset; add `ThrongPlugin` after `AssetPlugin`: {cause}");
    }
}
