//! Ties a behaviour's policies to assets, and swaps each in when its asset changes.

use super::ModelAsset;
use crate::behavior_id::BehaviorId;
use crate::core::{BehaviorState, Context, Core};
use crate::fault::{Fault, FaultKind};
use bevy_asset::{AssetLoadError, AssetServer, Assets, Handle, LoadState};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use std::sync::{Arc, Weak};
use throng_policies::{LoadError, Model, Policy};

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
    /// Its new [`Engine::policy_version`](crate::Engine::policy_version).
    pub version: u32,
}

/// One named policy that follows an asset.
struct Link {
    behavior: BehaviorId,
    policy: String,
    handle: Handle<ModelAsset>,
    /// The latest load that was tried, whether or not it fitted.
    tried: Weak<Model>,
    /// The latest failure that was reported.
    reported: Weak<AssetLoadError>,
}

/// The policies of all behaviours that follow an asset.
#[derive(Default)]
pub(crate) struct AssetLinks {
    links: Vec<Link>,
}

impl AssetLinks {
    pub(crate) fn link(&mut self, behavior: BehaviorId, policy: &str, handle: Handle<ModelAsset>) {
        self.unlink(behavior, policy);
        let policy = policy.to_owned();
        self.links.push(Link {
            behavior,
            policy,
            handle,
            tried: Weak::new(),
            reported: Weak::new(),
        });
    }

    pub(crate) fn unlink(&mut self, behavior: BehaviorId, policy: &str) {
        self.links.retain(|link| link.behavior != behavior || link.policy != policy);
    }

    pub(crate) fn remove_behavior(&mut self, behavior: BehaviorId) {
        self.links.retain(|link| link.behavior != behavior);
    }

    /// It compares, and reads no asset messages, so that a link made at any time misses nothing.
    pub(crate) fn swap_policies(&mut self, core: &mut Core, swapper: &mut Swapper) {
        for link in &mut self.links {
            if let Ok((behavior, context)) = core.behavior_mut(link.behavior) {
                swapper.swap_in_new_model(link, behavior, context);
                swapper.report_failed_load(link, behavior, context);
            }
        }
    }
}

/// What swapping reads from the world, and where it says what happened.
#[derive(SystemParam)]
pub(crate) struct Swapper<'w> {
    models: Res<'w, Assets<ModelAsset>>,
    server: Res<'w, AssetServer>,
    loaded: MessageWriter<'w, PolicyLoaded>,
    /// Faults do not wait in the engine's outbox, since a game may be paused while it loads.
    faults: MessageWriter<'w, Fault>,
}

impl Swapper<'_> {
    fn swap_in_new_model(
        &mut self,
        link: &mut Link,
        behavior: &mut BehaviorState,
        context: &mut Context,
    ) {
        let Some(asset) = self.models.get(&link.handle) else { return };
        if !replace_if_other(&mut link.tried, &asset.0) {
            return;
        }
        let model = asset.model();
        let name = &link.policy;
        match behavior.set_policy(name, Arc::new(model.clone()), context) {
            Ok(()) => {
                let version = behavior.policies().version(name).unwrap_or_default();
                log::info!(
                    "`{}` is now version {version} of the policy `{name}` of the behaviour `{}`",
                    model.name(),
                    behavior.name()
                );
                self.loaded.write(PolicyLoaded {
                    behavior: link.behavior,
                    name: name.clone(),
                    version,
                });
            }
            Err(error) => {
                let fault = not_loaded(behavior, name, &error);
                log::error!("{fault}");
                context.faults.count_only();
                self.faults.write(fault);
            }
        }
    }

    /// Bevy has already logged the failure.
    fn report_failed_load(
        &mut self,
        link: &mut Link,
        behavior: &BehaviorState,
        context: &mut Context,
    ) {
        if let Some(LoadState::Failed(error)) = self.server.get_load_state(&link.handle)
            && replace_if_other(&mut link.reported, &error)
        {
            context.faults.count_only();
            self.faults.write(not_loaded(behavior, &link.policy, &describe(&error)));
        }
    }
}

/// Makes `seen` refer to `now`, and returns whether it referred to anything else.
fn replace_if_other<T>(seen: &mut Weak<T>, now: &Arc<T>) -> bool {
    let now = Arc::downgrade(now);
    let is_other = !seen.ptr_eq(&now);
    *seen = now;
    is_other
}

fn describe(error: &AssetLoadError) -> String {
    if let AssetLoadError::AssetLoaderError(error) = error
        && let Some(error) = error.error().downcast_ref::<LoadError>()
    {
        return error.to_string();
    }
    // Any other error ends in a line break, and perhaps a backtrace.
    error.to_string().lines().take(1).collect()
}

fn not_loaded(behavior: &BehaviorState, policy: &str, cause: &dyn std::fmt::Display) -> Fault {
    let outcome = match behavior.policies().version(policy) {
        Some(0) => format!("the agents of the policy `{policy}` are still waiting"),
        _ => format!("the policy `{policy}` stays as it was"),
    };
    behavior.identity().fault(FaultKind::PolicyNotLoaded).with_detail(format!("{cause}; {outcome}"))
}
