//! Keeps the pose that a new body's first Reset gives it.
//!
//! avian lets a game move a body by its `Position` and `Rotation`, except before the body's first
//! step, which overwrites them from the `Transform`. An agent's first Reset comes just then.

/// Defines `keep_first_poses`, in a module for one of avian's crates.
macro_rules! avian_first_step {
    ($avian:ident) => {
        /// What the game has written to new bodies since they were spawned.
        #[derive(Resource, Default)]
        struct FirstPoses(Vec<(Entity, Option<Position>, Option<Rotation>)>);

        pub(crate) fn keep_first_poses(world: &mut World) {
            use $avian::physics_transform::PhysicsTransformSystems::TransformToPosition;
            world.init_resource::<FirstPoses>();
            let systems = (
                save_first_poses.before(TransformToPosition),
                restore_first_poses.after(TransformToPosition),
            );
            let systems = systems.chain().in_set($avian::prelude::PhysicsSystems::Prepare);
            let mut schedules = world.get_resource_or_init::<Schedules>();
            schedules.add_systems(bevy_app::FixedPostUpdate, systems.ambiguous_with_all());
        }

        fn save_first_poses(
            bodies: Query<
                (Entity, Ref<Position>, Ref<Rotation>),
                (With<RigidBody>, Added<Position>),
            >,
            mut poses: ResMut<FirstPoses>,
        ) {
            for (entity, position, rotation) in &bodies {
                let position = (position.last_changed() != position.added()).then_some(*position);
                let rotation = (rotation.last_changed() != rotation.added()).then_some(*rotation);
                if position.is_some() || rotation.is_some() {
                    poses.0.push((entity, position, rotation));
                }
            }
        }

        fn restore_first_poses(
            mut bodies: Query<(&mut Position, &mut Rotation)>,
            mut poses: ResMut<FirstPoses>,
        ) {
            for (entity, first_position, first_rotation) in poses.0.drain(..) {
                if let Ok((mut position, mut rotation)) = bodies.get_mut(entity) {
                    *position = first_position.unwrap_or(*position);
                    *rotation = first_rotation.unwrap_or(*rotation);
                }
            }
        }
    };
}
pub(super) use avian_first_step;
