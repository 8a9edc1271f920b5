//! avian's colliders as a [`Space`](crate::Space), so that the same sensors see a physics world.
//!
//! avian's 2-D and 3-D crates have the same names but share no trait, so the common part is a macro.

#[cfg(feature = "avian2d")]
pub(crate) mod planar;
#[cfg(feature = "avian3d")]
pub(crate) mod spatial;

use crate::Ray;
use bevy_math::Vec3;

/// Takes a cast the rest of the way to a convex shape, whose `nearest` point is known.
///
/// avian's casts iterate, and stop as much as a thousandth of their length short. From outside a
/// convex shape Newton's method never overshoots, and it finds out a near miss.
fn refine(
    mut distance: f32,
    origin: Vec3,
    ray: &Ray,
    nearest: impl Fn(Vec3) -> Vec3,
) -> Option<f32> {
    for _ in 0..8 {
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
/// `to_quat`, `to_parry` and `to_direction`.
macro_rules! avian_space {
    ($(#[$meta:meta])* $name:ident, $avian:ident, $is_planar:literal) => {
        use bevy_ecs::prelude::*;
        use bevy_ecs::system::SystemParam;
        use $avian::collider_tree::{ColliderTree, ColliderTrees, ProxyId};
        use $avian::parry::query::{self as parry_query, ShapeCastOptions};
        use $avian::parry::shape::{Ball, Cuboid, Shape};
        use $avian::prelude::{Collider, ColliderAabb, Position, Rotation};
        use $crate::{Body, Bounds, Fan, Hierarchy, Ray, RayHit, Region, Space, TieBreak, Viewer};

        $(#[$meta])*
        ///
        /// It reads avian's own trees, as the last physics step left them. Layers are the
        /// memberships of `CollisionLayers`, and a body's position is the middle of its shape's
        /// local bounds. [`Tag`](crate::Tag) and [`Arena`](crate::Arena) work as they do in Throng's
        /// own index. Results are as repeatable as avian is.
        #[derive(SystemParam)]
        pub struct $name<'w, 's> {
            trees: Res<'w, ColliderTrees>,
            hierarchy: Hierarchy<'w, 's>,
            poses: Query<'w, 's, (&'static Position, &'static Rotation)>,
            colliders: Query<'w, 's, (&'static Collider, Option<&'static TieBreak>)>,
        }

        impl $name<'_, '_> {
            fn pose(&self, entity: Entity) -> Option<Pose> {
                let (position, rotation) = self.poses.get(entity).ok()?;
                // avian fills these in from `Transform` on its next step.
                (*position != Position::PLACEHOLDER && *rotation != Rotation::PLACEHOLDER)
                    .then(|| Pose { position: lift(position.0), rotation: to_quat(rotation) })
            }

            fn shape(&self, entity: Entity) -> Option<(&dyn Shape, Pose)> {
                Some((self.colliders.get(entity).ok()?.0.shape_scaled().as_ref(), self.pose(entity)?))
            }

            /// A proxy's body, if the viewer may see it.
            fn body(
                &self,
                tree: &ColliderTree,
                proxy: ProxyId,
                viewer: &Viewer,
                layers: u32,
            ) -> Option<Body<()>> {
                let proxy = tree.get_proxy(proxy)?;
                let entity = proxy.collider;
                if proxy.layers.memberships.0 & layers == 0 || self.hierarchy.is_part_of(entity, viewer) {
                    return None;
                }
                let (_, tag) = self.hierarchy.labels(entity).filter(|labels| labels.0 == viewer.arena)?;
                let ((collider, tie_break), mut pose) = (self.colliders.get(entity).ok()?, self.pose(entity)?);
                pose.position += pose.rotate(lift(collider.shape_scaled().compute_local_aabb().center()));
                Some(Body::new(entity, pose, tag, tie_break.copied().unwrap_or_default(), ()))
            }

            /// How far a ray travels before it touches a collider; 0 if it starts in it.
            fn distance(&self, entity: Entity, origin: Vec3, ray: &Ray) -> Option<f32> {
                let (shape, pose) = self.shape(entity)?;
                let (pose, direction) = (to_parry(&pose), lower(ray.direction));
                let nearest = |point| lift(shape.project_point(&pose, lower(point), true).point);
                let guess = if ray.radius == 0.0 {
                    let thin = parry_query::Ray::new(lower(origin), direction);
                    shape.cast_ray(&pose, &thin, ray.length, true)?
                } else if nearest(origin).distance(origin) <= ray.radius {
                    0.0
                } else {
                    let start = to_parry(&Pose { position: origin, ..Pose::default() });
                    let (ball, at_rest) = (Ball::new(ray.radius), lower(Vec3::ZERO));
                    let options = ShapeCastOptions::with_max_time_of_impact(ray.length);
                    parry_query::cast_shapes(&pose, at_rest, shape, &start, direction, &ball, options)
                        .ok()??
                        .time_of_impact
                };
                if shape.is_convex() { super::refine(guess, origin, ray, nearest) } else { Some(guess) }
            }

            fn first_hit(&self, viewer: &Viewer, fan: &Fan, ray: &Ray) -> Option<RayHit> {
                // The trees stop at what is not strictly nearer, but a tie must still be seen.
                let just_past = |distance: f32| distance * 1.000_01 + 1e-5;
                let mut first: Option<(f32, Body<()>)> = None;
                let start = Bounds::around(fan.origin, Vec3::splat(ray.radius)).padded(0.0);
                let start = ColliderAabb { min: lower(start.min), max: lower(start.max) };
                let direction = to_direction(ray.direction)?;
                for tree in self.trees.iter_trees() {
                    let limit = just_past(first.map_or(ray.length, |(distance, _)| distance));
                    tree.sweep_traverse_closest(start.into(), direction, limit, 0.0, |proxy| {
                        let met = self.body(tree, proxy, viewer, fan.layers).and_then(|body| {
                            Some((self.distance(body.entity, fan.origin, ray)?, body))
                        });
                        let Some((distance, body)) = met.filter(|met| met.0 > 0.0 || fan.hit_from_inside) else {
                            return f32::MAX;
                        };
                        if first.is_none_or(|(best, other)| {
                            distance < best || distance == best && fan.prefers(&body, &other)
                        }) {
                            first = Some((distance, body));
                        }
                        just_past(distance)
                    });
                }
                first.map(|(distance, body)| RayHit::new(body.entity, body.tag, distance))
            }
        }

        impl Space for $name<'_, '_> {
            const PLANAR: bool = $is_planar;
            type Handle = ();

            fn viewer(&self, entity: Entity) -> Option<Viewer> {
                let mut viewer = self.hierarchy.viewer(entity, $is_planar)?;
                // `Transform` may be interpolated for drawing.
                viewer.pose = self.pose(entity).unwrap_or(viewer.pose);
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
                let bounds = ColliderAabb { min: lower(bounds.min), max: lower(bounds.max) };
                for tree in self.trees.iter_trees() {
                    tree.aabb_traverse(bounds.into(), |proxy| {
                        self.body(tree, proxy, viewer, layers).iter().for_each(&mut visit);
                        true
                    });
                }
            }

            fn bounds(&self, body: &Body<()>) -> Bounds {
                self.shape(body.entity).map_or(Bounds::around(body.pose.position, Vec3::ZERO), |(shape, pose)| {
                    let bounds = shape.compute_aabb(&to_parry(&pose));
                    Bounds { min: lift(bounds.mins), max: lift(bounds.maxs) }
                })
            }

            fn touches(&self, body: &Body<()>, region: &Region) -> bool {
                let (cell, cell_pose) = (Cuboid::new(lower(region.half_size)), to_parry(&region.pose));
                self.shape(body.entity).is_some_and(|(shape, pose)| {
                    parry_query::intersection_test(&to_parry(&pose), shape, &cell_pose, &cell) == Ok(true)
                })
            }
        }
    };
}
use avian_space;
