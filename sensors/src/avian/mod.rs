//! avian's colliders as a [`Space`](crate::Space), so that the same sensors see a physics world.
//!
//! avian's 2-D and 3-D crates have the same names but share no trait, so the common part is a macro.

mod colliders;
mod derive;
mod first_step;
#[cfg(feature = "avian2d")]
pub(crate) mod planar;
#[cfg(feature = "avian3d")]
pub(crate) mod spatial;

mod strays;

pub use derive::DetectCollider;

use crate::Ray;
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use throng::Observe;

/// Says that the systems behind [`DetectCollider`] have been added.
#[derive(Resource)]
struct DerivesDetectables;

/// Says that the systems of `first_step` have been added.
#[derive(Resource)]
struct KeepsFirstPoses;

pub(crate) fn install_first_step(world: &mut World) {
    if world.contains_resource::<KeepsFirstPoses>() {
        return;
    }
    world.insert_resource(KeepsFirstPoses);
    #[cfg(feature = "avian2d")]
    planar::keep_first_poses(world);
    #[cfg(feature = "avian3d")]
    spatial::keep_first_poses(world);
}

pub(crate) fn install_derivation(world: &mut World) {
    if world.contains_resource::<DerivesDetectables>() {
        return;
    }
    world.insert_resource(DerivesDetectables);
    let mut schedules = world.get_resource_or_init::<Schedules>();
    // A game may ask Bevy to report systems that have no order, and these need none.
    #[cfg(feature = "avian2d")]
    schedules.add_systems(Observe, planar::derive_detectables.ambiguous_with_all());
    #[cfg(feature = "avian3d")]
    schedules.add_systems(Observe, spatial::derive_detectables.ambiguous_with_all());
}

/// Takes a ray from `distance` the rest of the way to a convex shape, whose `nearest` point is known.
///
/// avian's casts iterate, and stop as much as a thousandth of their length short. From outside a
/// convex shape Newton's method never overshoots, and it finds out a near miss. A few steps are
/// enough, except for a ray that grazes the shape, where each halves what is left.
fn refine(
    mut distance: f32,
    origin: Vec3,
    ray: &Ray,
    nearest: impl Fn(Vec3) -> Vec3,
) -> Option<f32> {
    for _ in 0..32 {
        let point = origin + ray.direction * distance;
        let way = nearest(point) - point;
        let gap = way.length() - ray.radius;
        // Within rounding, the way to the shape has no direction to go by.
        if gap <= 1e-5 + 1e-6 * (point.abs().max_element() + distance) {
            break;
        }
        let closing = way.dot(ray.direction) / way.length();
        distance += gap / closing;
        if closing <= 0.0 || distance > ray.length {
            return None;
        }
    }
    Some(distance)
}

/// Implements `Space` for `$name`, in a module that converts avian's types with `lift`, `lower`,
/// `to_quat`, `to_parry`, `to_direction` and `to_geometry`.
macro_rules! avian_space {
    ($(#[$meta:meta])* $name:ident, $avian:ident, $is_planar:literal) => {
        use super::derive::{Derived, DetectCollider};
        use super::strays::Strays;
        use bevy_ecs::change_detection::Tick;
        use bevy_ecs::prelude::*;
        use bevy_ecs::system::{SystemChangeTick, SystemParam};
        use bevy_transform::components::Transform;
        use $avian::collider_tree::{ColliderTree, ColliderTreeProxyKey, ColliderTrees, ProxyId};
        use $avian::parry::query::{self as parry_query, ShapeCastOptions};
        use $avian::parry::shape::{Ball, Cuboid, Shape};
        use $avian::prelude::{Collider, ColliderAabb, ColliderDisabled, ColliderOf, CollisionLayers};
        use $avian::prelude::{Position, RigidBody, Rotation};
        use $avian::schedule::LastPhysicsTick;
        use $crate::{Body, Bounds, Detectable, Fan, Geometry, Hierarchy, Ray, RayHit, Region, Solid};
        use $crate::{Space, Tag, TieBreak, Viewer};

        super::colliders::avian_colliders!($avian, $is_planar);
        super::derive::avian_derive!();

        $(#[$meta])*
        ///
        /// It reads avian's own trees. [`Space::prepare`] adds the colliders that those do not have
        /// in their places until physics steps: new ones, and children of bodies that moved. Layers are the
        /// memberships of `CollisionLayers`, and a body's position is the middle of its shape's
        /// local bounds. [`Tag`] and [`Arena`](crate::Arena) work as they do in Throng's
        /// own index. Results are as repeatable as avian is.
        #[derive(SystemParam)]
        pub struct $name<'w, 's> {
            trees: Res<'w, ColliderTrees>,
            colliders: Colliders<'w, 's>,
            shapes: Query<'w, 's, (&'static Collider, &'static CollisionLayers, Option<&'static TieBreak>)>,
            layers: Query<'w, 's, (Entity, &'static CollisionLayers), With<Collider>>,
            strays: Local<'s, Strays>,
        }

        /// A capsule or a segment as our own index holds it. avian's tests of those can miss a
        /// shallow overlap or a slanting ray, and ours are exact.
        fn as_own_capsule(entity: Entity, shape: &dyn Shape, mut pose: Pose) -> Option<Body<Solid>> {
            let geometry = to_geometry(shape)?;
            if !matches!(geometry, Geometry::Capsule { .. } | Geometry::Segment { .. }) {
                return None;
            }
            let solid = Solid::new(&Detectable::try_from(geometry).ok()?, &mut pose, Vec3::ONE);
            Some(Body::new(entity, pose, Tag::default(), TieBreak::default(), solid))
        }

        impl $name<'_, '_> {
            fn shape(&self, entity: Entity) -> Option<(&dyn Shape, Pose)> {
                Some((self.shapes.get(entity).ok()?.0.shape_scaled().as_ref(), self.colliders.pose(entity)?))
            }

            /// A proxy's collider, if it is on one of `layers` and is where the tree has it.
            fn collider_of(&self, tree: &ColliderTree, proxy: ProxyId, layers: u32) -> Option<Entity> {
                let proxy = tree.get_proxy(proxy)?;
                let is_seen = proxy.layers.memberships.0 & layers != 0 && !self.strays.contains(proxy.collider);
                is_seen.then_some(proxy.collider)
            }

            /// A collider's body, if the viewer may see it.
            fn body(&self, entity: Entity, viewer: &Viewer, layers: u32) -> Option<Body<()>> {
                let hierarchy = &self.colliders.hierarchy;
                let (collider, own_layers, tie_break) = self.shapes.get(entity).ok()?;
                if own_layers.memberships.0 & layers == 0 || hierarchy.is_part_of(entity, viewer) {
                    return None;
                }
                let (_, tag) = hierarchy.labels(entity).filter(|labels| labels.0 == viewer.arena)?;
                let mut pose = self.colliders.pose(entity)?;
                pose.position += pose.rotate(lift(collider.shape_scaled().compute_local_aabb().center()));
                Some(Body::new(entity, pose, tag, tie_break.copied().unwrap_or_default(), ()))
            }

            /// How far a ray travels before it touches a collider; 0 if it starts in it.
            fn distance(&self, entity: Entity, origin: Vec3, ray: &Ray) -> Option<f32> {
                let (shape, pose) = self.shape(entity)?;
                if let Some(capsule) = as_own_capsule(entity, shape, pose) {
                    let distance = capsule.meet::<$is_planar>(origin, ray).distance(true);
                    return (distance <= ray.length).then_some(distance);
                }
                let (pose, direction) = (to_parry(&pose), lower(ray.direction));
                let nearest = |point| lift(shape.project_point(&pose, lower(point), true).point);
                let thin_cast = || {
                    let thin = parry_query::Ray::new(lower(origin), direction);
                    shape.cast_ray(&pose, &thin, ray.length, true)
                };
                let starts_inside = || match shape.as_heightfield() {
                    // Its nearest point with no limit would be sought among all of its triangles.
                    Some(_) => shape.project_point_with_max_dist(&pose, lower(origin), true, ray.radius).is_some(),
                    None if ray.radius == 0.0 => shape.contains_point(&pose, lower(origin)),
                    None => nearest(origin).distance(origin) <= ray.radius,
                };
                if ray.radius == 0.0 && !shape.is_convex() {
                    return thin_cast();
                }
                if starts_inside() {
                    return Some(0.0);
                }
                if shape.is_convex() {
                    // avian's casts now and then miss such a shape, even head on.
                    let guess = if ray.radius == 0.0 { thin_cast() } else { None };
                    return super::refine(guess.unwrap_or(0.0), origin, ray, nearest);
                }
                let start = to_parry(&Pose { position: origin, ..Pose::default() });
                let (ball, at_rest) = (Ball::new(ray.radius), lower(Vec3::ZERO));
                let options = ShapeCastOptions::with_max_time_of_impact(ray.length);
                let hit = parry_query::cast_shapes(&pose, at_rest, shape, &start, direction, &ball, options);
                Some(hit.ok()??.time_of_impact)
            }

            fn first_hit(&self, viewer: &Viewer, fan: &Fan, ray: &Ray) -> Option<RayHit> {
                // The trees stop at what is not strictly nearer, but a tie must still be seen.
                let just_past = |distance: f32| distance * 1.000_01 + 1e-5;
                let mut first: Option<(f32, Body<()>)> = None;
                let meet = |entity, first: &mut Option<(f32, Body<()>)>| {
                    let body = self.body(entity, viewer, fan.layers)?;
                    let distance = self.distance(entity, fan.origin, ray)?;
                    if distance <= 0.0 && !fan.hit_from_inside {
                        return None;
                    }
                    if first.is_none_or(|(best, other)| distance < best || distance == best && fan.prefers(&body, &other)) {
                        *first = Some((distance, body));
                    }
                    Some(distance)
                };
                let end = fan.origin + ray.direction * ray.length;
                let swept = Bounds { min: fan.origin.min(end), max: fan.origin.max(end) }.padded(ray.radius);
                self.strays.for_each_near(viewer, swept, |entity| _ = meet(entity, &mut first));

                let start = Bounds::around(fan.origin, Vec3::splat(ray.radius)).padded(0.0);
                let start = ColliderAabb { min: lower(start.min), max: lower(start.max) };
                let direction = to_direction(ray.direction)?;
                for tree in self.trees.iter_trees() {
                    let limit = just_past(first.map_or(ray.length, |(distance, _)| distance));
                    tree.sweep_traverse_closest(start.into(), direction, limit, 0.0, |proxy| {
                        let entity = self.collider_of(tree, proxy, fan.layers);
                        entity.and_then(|entity| meet(entity, &mut first)).map_or(f32::MAX, just_past)
                    });
                }
                first.map(|(distance, body)| RayHit::new(body.entity, body.tag, distance))
            }
        }

        super::first_step::avian_first_step!($avian);

        impl Space for $name<'_, '_> {
            const PLANAR: bool = $is_planar;
            type Handle = ();

            fn install(world: &mut World) {
                super::install_first_step(world);
            }

            fn prepare(&mut self, _: &throng::FieldRows) {
                self.strays.fill(self.colliders.strays(&self.trees));
            }

            fn viewer(&self, entity: Entity) -> Option<Viewer> {
                let mut viewer = self.colliders.hierarchy.viewer(entity, $is_planar)?;
                // `Transform` may be interpolated for drawing.
                viewer.pose = self.colliders.pose(entity).unwrap_or(viewer.pose);
                viewer.pose.is_finite().then_some(viewer)
            }

            fn cast(&self, viewer: &Viewer, fan: &Fan, hits: &mut [Option<RayHit>]) {
                for (ray, hit) in fan.rays.iter().zip(hits) {
                    *hit = self.first_hit(viewer, fan, ray);
                }
            }

            fn for_each_near(
                &self,
                viewer: &Viewer,
                layers: u32,
                bounds: Bounds,
                mut visit: impl FnMut(&Body<()>),
            ) {
                let mut visit_collider = |entity| {
                    if let Some(body) = self.body(entity, viewer, layers) {
                        visit(&body);
                    }
                };
                self.strays.for_each_near(viewer, bounds, &mut visit_collider);
                let bounds = ColliderAabb { min: lower(bounds.min), max: lower(bounds.max) };
                for tree in self.trees.iter_trees() {
                    tree.aabb_traverse(bounds.into(), |proxy| {
                        if let Some(entity) = self.collider_of(tree, proxy, layers) {
                            visit_collider(entity);
                        }
                        true
                    });
                }
            }

            fn count_bodies(&self, census: &mut $crate::missing_tags::Census) -> Option<&'static str> {
                for (entity, layers) in &self.layers {
                    let (_, tag) = self.colliders.hierarchy.labels(entity).unwrap_or_default();
                    if census.add(tag, layers.memberships.0).is_break() {
                        break;
                    }
                }
                Some("Collider")
            }

            fn bounds(&self, body: &Body<()>) -> Bounds {
                self.shape(body.entity).map_or(Bounds::around(body.pose.position, Vec3::ZERO), |(shape, pose)| {
                    let bounds = shape.compute_aabb(&to_parry(&pose));
                    Bounds { min: lift(bounds.mins), max: lift(bounds.maxs) }
                })
            }

            fn touches(&self, body: &Body<()>, region: &Region) -> bool {
                let (cell, cell_pose) = (Cuboid::new(lower(region.half_size)), to_parry(&region.pose));
                let Some((shape, pose)) = self.shape(body.entity) else { return false };
                if let Some(capsule) = as_own_capsule(body.entity, shape, pose) {
                    return capsule.touches::<$is_planar>(region);
                }
                let pose = to_parry(&pose);
                let overlaps = |shape: &dyn Shape| parry_query::intersection_test(&pose, shape, &cell_pose, &cell) == Ok(true);
                // avian has no such test for a heightfield, so its pieces under the cell are tested.
                let Some(heightfield) = shape.as_heightfield() else { return overlaps(shape) };
                let mut touches = false;
                heightfield.map_elements_in_local_aabb(&cell.aabb(&pose.inv_mul(&cell_pose)), &mut |_, piece| {
                    touches = touches || overlaps(piece);
                });
                touches
            }
        }
    };
}
use avian_space;
