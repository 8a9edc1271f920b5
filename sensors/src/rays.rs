//! A fan of rays, laid out as ML-Agents' ray perception sensor.

use crate::error::{LONGEST, SHORTEST, within};
use crate::labels::{TagList, tag_names};
use crate::pose::combine;
use crate::readings::{Recorder, SpareReadings};
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{CastRay, Fan, Ray, RayHit, SensorError, Space, Space2d, Space3d, SpaceParam, Viewer};
use arrayvec::ArrayVec;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::Vec3;
use std::marker::PhantomData;
use throng::{FieldRows, Sensor, Shape};

/// Rays are cast in batches that fit on the stack.
const BATCH: usize = 32;
/// A ray takes some 100 ns, and waking a worker some 25 µs.
const FEWEST_RAYS_IN_A_CHUNK: usize = 256;

settings! {
    /// The settings of a [`RaySensor`]. The defaults are ML-Agents'.
    pub struct RaySettings {
        /// The tags that are told apart. Other bodies still block a ray. The default is none.
        tags: Vec<String> = Vec::new() => tag_names(),
        /// The rays on each side of the middle one, up to 512. The default is 3.
        rays_per_side: usize = 3 => within(0..=512),
        /// The angle of the outermost rays from straight ahead, up to 180. The default is 70.
        max_degrees: f32 = 70.0 => within(0.0..=180.0),
        /// The length of each ray, before the agent's scale. The default is 20.
        length: f32 = 20.0 => within(SHORTEST..=LONGEST),
        /// The radius of the sphere or circle that is cast, or 0 for a thin ray. The default is 0.5.
        radius: f32 = 0.5 => within(0.0..=LONGEST),
        /// In 3-D, how far above the agent the rays start. The default is 0.
        start_offset: f32 = 0.0 => within(-LONGEST..=LONGEST),
        /// In 3-D, how far above the agent the rays end. The default is 0.
        end_offset: f32 = 0.0 => within(-LONGEST..=LONGEST),
        /// Whether the order is middle, right, left and so on outwards, as it is by default, or from
        /// right to left.
        alternating: bool = true,
        /// The layers that rays hit, one bit each. The default is all.
        layers: u32 = u32::MAX,
        /// Whether a body that a ray overlaps at its start is hit at distance 0. By default it is
        /// passed through.
        hit_from_inside: bool = false,
    }
}

impl RaySettings {
    /// The number of rays.
    pub fn ray_count(&self) -> usize {
        self.rays_per_side.saturating_mul(2).saturating_add(1)
    }

    /// The floats for each ray: one for each tag, the miss flag and the fraction.
    pub fn floats_per_ray(&self) -> usize {
        self.tags.len() + 2
    }

    /// Each ray's angle from straight ahead, in the order of the field. Left is positive.
    pub fn degrees(&self) -> impl Iterator<Item = f32> + use<> {
        let Self { rays_per_side, max_degrees, alternating, .. } = *self;
        (0..self.ray_count()).map(move |index| {
            let steps = match alternating {
                true if index % 2 == 1 => -(index.div_ceil(2) as f32),
                true => (index / 2) as f32,
                false => index as f32 - rays_per_side as f32,
            };
            steps * max_degrees / rays_per_side.max(1) as f32
        })
    }
}

/// Rays among [`Detectable`](crate::Detectable)s in the XY plane. Straight ahead is +Y.
pub type RaySensor2d = RaySensor<Space2d<'static, 'static>>;
/// Rays among [`Detectable`](crate::Detectable)s in 3-D. Straight ahead is -Z.
pub type RaySensor3d = RaySensor<Space3d<'static, 'static>>;

/// For each ray, writes a one-hot of the tag that it hit, 1 if it hit nothing, and the fraction of
/// its length that it travelled.
///
/// The rays go through the agent's whole transform, scale included, and never hit the agent or its
/// descendants. Of two bodies at the same distance, the one whose tag is listed first is hit.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let rays = RaySensor2d::new(RaySettings::default().tags(["food", "wall"]).length(12.0))?;
/// assert_eq!(rays.shape().dims(), [7 * 4]);
/// let behavior = Behavior::new("Forager").sensor("rays", rays);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct RaySensor<S> {
    settings: RaySettings,
    tags: TagList,
    /// In local space: where all start, and the way from there to the end of each.
    start: Vec3,
    spans: Vec<Vec3>,
    space: PhantomData<fn() -> S>,
}

impl<S: SpaceParam> RaySensor<S> {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: RaySettings) -> Result<Self, SensorError> {
        settings.check()?;
        let is_planar = SpaceOf::<S>::PLANAR;
        let span = |degrees: f32| {
            let (left, ahead) = sin_cos_degrees(degrees);
            let (right, ahead) = (-left * settings.length, ahead * settings.length);
            let rise = settings.end_offset - settings.start_offset;
            if is_planar { Vec3::new(right, ahead, 0.0) } else { Vec3::new(right, rise, -ahead) }
        };
        Ok(Self {
            tags: TagList::new(&settings.tags),
            start: if is_planar { Vec3::ZERO } else { Vec3::Y * settings.start_offset },
            spans: settings.degrees().map(span).collect(),
            settings,
            space: PhantomData,
        })
    }

    /// Casts an agent's rays, and visits each in order.
    #[inline]
    fn cast(
        &self,
        space: &impl Space,
        viewer: &Viewer,
        mut visit: impl FnMut(Vec3, &Ray, &Option<RayHit>),
    ) {
        let RaySettings { layers, hit_from_inside, .. } = self.settings;
        let [x, y, z] = viewer.pose.axes();
        let axes = [x * viewer.scale.x, y * viewer.scale.y, z * viewer.scale.z];
        let origin = viewer.pose.position + combine(&axes, self.start);
        let thickness = self.settings.radius / self.settings.length;
        for spans in self.spans.chunks(BATCH) {
            let (mut rays, mut hits) = (ArrayVec::<_, BATCH>::new(), ArrayVec::<_, BATCH>::new());
            for span in spans {
                let span = combine(&axes, *span);
                let length = span.length();
                // An agent that is scaled to nothing still needs some direction.
                let direction = if length > 0.0 { span / length } else { Vec3::X };
                rays.push(Ray { direction, length, radius: thickness * length });
                hits.push(None);
            }
            let fan = Fan { origin, rays: &rays, layers, hit_from_inside, tags: self.tags.tags() };
            space.cast(viewer, &fan, &mut hits);
            rays.iter().zip(&hits).for_each(|(ray, hit)| visit(origin, ray, hit));
        }
    }
}

/// Exact at the multiples of 90, so that a ray along an axis stays on it.
fn sin_cos_degrees(degrees: f32) -> (f32, f32) {
    let (sin, cos) = libm::sincos(f64::from(degrees).to_radians());
    let snap = |value: f64| if value.abs() < 1e-15 { 0.0 } else { value as f32 };
    (snap(sin), snap(cos))
}

impl<S: SpaceParam> Sensor for RaySensor<S> {
    type Param = (S, Recorder<'static, 'static>);

    fn shape(&self) -> Shape {
        (self.spans.len() * self.settings.floats_per_ray()).into()
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(
        &mut self,
        (mut space, mut recorder): SystemParamItem<Self::Param>,
        mut rows: FieldRows,
    ) {
        space.prepare(&rows);
        let (readings_of, tags) = (recorder.of_field(rows.name()), self.settings.tags.len());
        rows.par_for_each_by(FEWEST_RAYS_IN_A_CHUNK / self.spans.len(), |entity, cursor| {
            let Some(viewer) = space.viewer(entity) else { return };
            let mut outs = cursor.rest().chunks_exact_mut(tags + 2);
            let mut write = |ray: &Ray, hit: &Option<RayHit>| {
                let Some(out) = outs.next() else { return };
                let Some(hit) = hit else { return out[tags..].copy_from_slice(&[1.0, 1.0]) };
                if let Some(slot) = self.tags.slot(hit.tag) {
                    out[slot] = 1.0;
                }
                out[tags + 1] = if ray.length > 0.0 { hit.distance / ray.length } else { 0.0 };
            };
            match readings_of(entity) {
                None => self.cast(&space, &viewer, |_, ray, hit| write(ray, hit)),
                Some((readings, field)) => readings.keep(field, |reading| {
                    self.cast(&space, &viewer, |origin, ray, hit| {
                        write(ray, hit);
                        reading.rays.push(CastRay { origin, ray: *ray, hit: *hit });
                    });
                }),
            }
        });
    }
}
