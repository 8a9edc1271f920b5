//! Keeps a [`Detectable`] in step with an avian `Collider`.

use crate::{Detectable, Geometry, Layers};
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
#[cfg(feature = "reflect")]
use bevy_reflect::std_traits::ReflectDefault;
use throng::Engine;

/// Derives an entity's [`Detectable`] from its avian `Collider`, and its [`Layers`] from the
/// memberships of its `CollisionLayers`. Throng's own sensors then see it, faster than those over
/// avian and off the frame.
///
/// Both are brought up to date before the sensors run, and are taken away with the collider, with
/// `ColliderDisabled` or with this marker. Balls, boxes, capsules and segments can be represented.
/// Any other shape, or a round one that is scaled unevenly, is reported as a
/// [`Fault`](throng::Fault) and stays unseen.
///
/// To mark every collider, call `app.register_required_components::<Collider, DetectCollider>()`
/// before any is spawned.
#[derive(Component, Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component, Default))]
#[component(on_remove = remove_derived)]
pub struct DetectCollider;

/// What became of a collider, which is kept so that a shape is reported only once.
#[derive(Component, Clone, PartialEq)]
pub(crate) enum Derived {
    Shape(Detectable, Layers),
    Refused(String),
}

fn remove_derived(mut world: DeferredWorld, context: HookContext) {
    if world.get::<Derived>(context.entity).is_some() {
        forget(world.commands().entity(context.entity));
    }
}

pub(super) fn forget(mut entity: EntityCommands) {
    entity.try_remove::<(Derived, Detectable, Layers)>();
}

impl Derived {
    /// `shape` is a geometry, or what the collider is instead.
    pub(super) fn new(shape: Result<Geometry, String>, layers: u32) -> Self {
        let detectable = shape.and_then(|geometry| {
            Detectable::try_from(geometry).map_err(|cause| format!("out of range ({cause})"))
        });
        match detectable {
            Ok(detectable) => Self::Shape(detectable, Layers(layers)),
            Err(what) => Self::Refused(what),
        }
    }

    pub(super) fn apply(self, mut entity: EntityCommands, engine: &mut Engine) {
        match &self {
            Self::Shape(detectable, layers) => entity.try_insert((*detectable, *layers)),
            Self::Refused(what) => {
                let cause = format!(
                    "sensors will not see this `Collider`, because it is {what}, which a `Detectable` \
                     cannot represent; remove `DetectCollider` and give it or its children simpler \
                     `Detectable`s, or use the sensors over avian"
                );
                engine.report_refusal(entity.id(), cause);
                entity.try_remove::<Detectable>()
            }
        };
        entity.try_insert(self);
    }
}

/// Defines `derive_detectables`, in a module that has `to_geometry`.
macro_rules! avian_derive {
    () => {
        type ChangedCollider = Or<(Changed<Collider>, Changed<CollisionLayers>, Without<Derived>)>;

        /// A system for the `Observe` schedule.
        pub(crate) fn derive_detectables(
            mut commands: Commands,
            mut engine: ResMut<throng::Engine>,
            changed: Query<
                (Entity, &Collider, &CollisionLayers, Option<&Derived>),
                (With<DetectCollider>, Without<ColliderDisabled>, ChangedCollider),
            >,
            gone: Query<
                Entity,
                (With<Derived>, With<DerivedHere>, Or<(Without<Collider>, With<ColliderDisabled>)>),
            >,
        ) {
            gone.iter().for_each(|entity| super::derive::forget(commands.entity(entity)));
            for (entity, collider, layers, before) in &changed {
                let derived = Derived::new(geometry_of(collider), layers.memberships.0);
                if before != Some(&derived) {
                    commands.entity(entity).try_insert(DerivedHere);
                    derived.apply(commands.entity(entity), &mut engine);
                }
            }
        }

        /// Tells this dimension's entities from the other's, when both are in use.
        #[derive(Component)]
        pub(crate) struct DerivedHere;

        /// A collider's shape before its scale, which a `Detectable` too takes from the `Transform`.
        fn geometry_of(collider: &Collider) -> Result<Geometry, String> {
            let shape = collider.shape().as_ref();
            let Some(geometry) = to_geometry(shape) else {
                return Err(format!("a {:?}", shape.shape_type()));
            };
            let scale = collider.scale().abs();
            let is_round = shape.as_ball().is_some() || shape.as_capsule().is_some();
            if is_round && scale.min_element() < 0.999 * scale.max_element() {
                return Err(format!("a {:?} with an uneven scale", shape.shape_type()));
            }
            Ok(geometry)
        }
    };
}
pub(super) use avian_derive;
