//! Where a ray first touches a shape. A sphere cast is a thin ray against a shape grown by its radius.
//!
//! Each function takes `offset`, from the ray's start to the shape's middle, and a unit `direction`.

use bevy_math::Vec3;

/// How a ray meets a shape.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Meeting {
    StartsInside,
    /// The distance, which is infinite for a miss.
    At(f32),
}

const MISS: f32 = f32::INFINITY;

impl Meeting {
    #[inline]
    pub(crate) fn distance(self, hit_from_inside: bool) -> f32 {
        match self {
            Self::StartsInside if hit_from_inside => 0.0,
            Self::StartsInside => MISS,
            Self::At(distance) => distance,
        }
    }
}

/// Never -0, whose sign `f32::max` leaves to the CPU.
#[inline]
fn not_negative(distance: f32) -> f32 {
    if distance > 0.0 { distance } else { 0.0 }
}

#[inline]
pub(super) fn sphere(offset: Vec3, direction: Vec3, radius: f32) -> Meeting {
    if offset.length_squared() <= radius * radius {
        return Meeting::StartsInside;
    }
    Meeting::At(enter_sphere(offset, direction, radius))
}

#[inline]
fn enter_sphere(offset: Vec3, direction: Vec3, radius: f32) -> f32 {
    let along = offset.dot(direction);
    // From the gap itself: the difference of two large squares would lose a small, distant sphere.
    let depth = radius * radius - (offset - along * direction).length_squared();
    if along >= 0.0 && depth >= 0.0 { not_negative(along - depth.sqrt()) } else { MISS }
}

/// A capsule whose ends are at `offset ± arm`.
pub(super) fn capsule(offset: Vec3, direction: Vec3, arm: Vec3, radius: f32) -> Meeting {
    let length = arm.length();
    let axis = arm / length;
    let nearest = offset - axis * offset.dot(axis).max(-length).min(length);
    if nearest.length_squared() <= radius * radius {
        return Meeting::StartsInside;
    }
    Meeting::At(enter_capsule(offset, direction, axis, length, radius))
}

fn enter_capsule(offset: Vec3, direction: Vec3, axis: Vec3, half_length: f32, radius: f32) -> f32 {
    let (offset_along, direction_along) = (offset.dot(axis), direction.dot(axis));
    let (across, sideways) = (offset - offset_along * axis, direction - direction_along * axis);
    let speed = sideways.length_squared();
    if speed > 1e-12 {
        let closest = across.dot(sideways) / speed;
        let depth = radius * radius - (across - closest * sideways).length_squared();
        if depth < 0.0 {
            return MISS;
        }
        let distance = closest - (depth / speed).sqrt();
        let is_beside = |at: f32| (at * direction_along - offset_along).abs() <= half_length;
        // From a start on the very surface, rounding can put the entry just behind it.
        if closest >= 0.0 && is_beside(not_negative(distance)) {
            return not_negative(distance);
        }
    }
    let arm = axis * half_length;
    enter_sphere(offset - arm, direction, radius).min(enter_sphere(offset + arm, direction, radius))
}

/// A capsule in the XY plane, where a thin ray can hit a thin line.
pub(super) fn stadium(offset: Vec3, direction: Vec3, arm: Vec3, radius: f32) -> Meeting {
    let length = arm.length();
    let axis = arm / length;
    let local = |vector: Vec3| Vec3::new(vector.dot(axis), axis.cross(vector).z, 0.0);
    let (offset, direction) = (local(offset), local(direction));
    // Thin walls overlap by a rounding error, so that no ray slips through the corner between two.
    let is_thin_crossing = radius == 0.0 && direction.y != 0.0;
    let seal = if is_thin_crossing { 5e-7 * (length + offset.abs().element_sum()) } else { 0.0 };
    rounded_box::<true>(offset, direction, Vec3::X * (length + seal), radius)
}

/// Whether a point is within `radius` of a box about the origin.
#[inline]
pub(crate) fn is_near_box(point: Vec3, half_size: Vec3, radius: f32) -> bool {
    (point.abs() - half_size).max(Vec3::ZERO).length_squared() <= radius * radius
}

/// A box along the axes, grown by `radius`.
pub(super) fn rounded_box<const PLANAR: bool>(
    offset: Vec3,
    direction: Vec3,
    half_size: Vec3,
    radius: f32,
) -> Meeting {
    if is_near_box(offset, half_size, radius) {
        return Meeting::StartsInside;
    }
    let (mut enter, mut leave, mut face) = (0.0, MISS, None);
    for axis in 0..if PLANAR { 2 } else { 3 } {
        let (middle, speed, reach) = (offset[axis], direction[axis], half_size[axis] + radius);
        if speed == 0.0 {
            if middle.abs() > reach {
                return Meeting::At(MISS);
            }
            continue;
        }
        let reach = reach.copysign(speed);
        let (near, far) = ((middle - reach) / speed, (middle + reach) / speed);
        if near > enter {
            (enter, face) = (near, Some(axis));
        }
        leave = leave.min(far);
    }
    if enter > leave {
        return Meeting::At(MISS);
    }
    let point = (enter * direction - offset).abs();
    let is_on_face = |face| (0..3).all(|axis| axis == face || point[axis] <= half_size[axis]);
    if radius == 0.0 || face.is_some_and(is_on_face) {
        return Meeting::At(enter);
    }
    Meeting::At(enter_edges::<PLANAR>(offset, direction, half_size, radius))
}

/// A ray that enters the grown box off its flat faces can only touch a rounded edge first.
fn enter_edges<const PLANAR: bool>(
    offset: Vec3,
    direction: Vec3,
    half_size: Vec3,
    radius: f32,
) -> f32 {
    let mut first = MISS;
    for along in if PLANAR { 2..3 } else { 0..3 } {
        let (one, other) = (Vec3::AXES[(along + 1) % 3], Vec3::AXES[(along + 2) % 3]);
        for corner in [one + other, one - other, other - one, -one - other] {
            let middle = offset + corner * half_size;
            let distance =
                enter_capsule(middle, direction, Vec3::AXES[along], half_size[along], radius);
            first = first.min(distance);
        }
    }
    first
}
