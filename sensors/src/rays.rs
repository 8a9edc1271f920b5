//! A fan of rays, laid out as ML-Agents' ray perception sensor.

use crate::describe;
use crate::error::{LONGEST, SHORTEST, within};
use crate::labels::{TagList, tag_names};
use crate::missing_tags::MissingTags;
use crate::perception::Recorder;
use crate::pose::combine;
use crate::readings::{Reading, SpareReadings};
use crate::settings::settings;
use crate::space::SpaceOf;
use crate::{
    CastRay, Fan, Mount, Perception, Ray, RayHit, SensorError, Space, Space2d, Space3d, SpaceParam,
    Tag, Viewer,
};
use arrayvec::ArrayVec;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::Vec3;
use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::sync::Arc;
use throng::{Cursor, Description, FieldRows, Sensor, Shape};

/// Rays are cast in batches that fit on the stack.
const BATCH: usize = 32;
const NO_HIT: RayHit = RayHit { entity: Entity::PLACEHOLDER, tag: Tag::NONE, distance: 0.0 };

settings! {
    /// The settings of a [`RaySensor`]. The defaults are those of ML-Agents' 3-D sensor.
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
    /// The settings that match ML-Agents' `RayPerceptionSensorComponent2D`, whose rays hit at
    /// distance 0 what they overlap at their start.
    pub fn ml_agents_2d() -> Self {
        Self::default().hit_from_inside(true)
    }

    /// The settings that match ML-Agents' `RayPerceptionSensorComponent3D`, whose rays pass through
    /// what they overlap at their start. They are the defaults.
    pub fn ml_agents_3d() -> Self {
        Self::default()
    }

    /// The number of rays.
    pub fn ray_count(&self) -> usize {
        self.rays_per_side.saturating_mul(2).saturating_add(1)
    }

    /// The floats for each ray: one for each tag, the miss flag and the fraction.
    pub fn floats_per_ray(&self) -> usize {
        self.tags.len() + 2
    }

    fn describe(&self, is_planar: bool) -> Description {
        let Self {
            ref tags,
            rays_per_side,
            max_degrees,
            length,
            radius,
            start_offset,
            end_offset,
            alternating,
            layers,
            hit_from_inside,
        } = *self;
        let ray = describe::columns(tags).column("miss").column("distance");
        let description =
            describe::spatial_sensor("rays", is_planar, ray.repeated(self.ray_count()))
                .setting("tags", tags)
                .setting("rays_per_side", rays_per_side)
                .setting("max_degrees", max_degrees)
                .setting("alternating", alternating)
                .scale("length", length)
                .scale("radius", radius)
                .scale("layers", layers)
                .scale("hit_from_inside", hit_from_inside);
        if is_planar {
            return description;
        }
        description.scale("start_offset", start_offset).scale("end_offset", end_offset)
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
    rays: Arc<Rays>,
    mount: Mount,
    missing_tags: MissingTags,
    space: PhantomData<fn() -> S>,
}

impl<S: SpaceParam> RaySensor<S> {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: RaySettings) -> Result<Self, SensorError> {
        settings.check()?;
        let missing_tags = MissingTags::new(&settings.tags, settings.layers);
        let rays = Arc::new(Rays::new(settings, SpaceOf::<S>::PLANAR));
        Ok(Self { rays, mount: Mount::default(), missing_tags, space: PhantomData })
    }

    /// Puts the sensor somewhere else on the agent.
    #[must_use]
    pub fn mounted(self, mount: Mount) -> Self {
        Self { mount, ..self }
    }
}

/// The fan, in the sensor's own space.
#[derive(Debug)]
struct Rays {
    settings: RaySettings,
    tags: TagList,
    /// Where all start.
    start: Vec3,
    /// The way from there to the end of each.
    spans: Vec<Vec3>,
}

impl Rays {
    fn new(settings: RaySettings, is_planar: bool) -> Self {
        let span = |degrees: f32| {
            let (left, ahead) = sin_cos_degrees(degrees);
            let right = -left * settings.length;
            let ahead = ahead * settings.length;
            let rise = settings.end_offset - settings.start_offset;
            if is_planar { Vec3::new(right, ahead, 0.0) } else { Vec3::new(right, rise, -ahead) }
        };
        Self {
            tags: TagList::new(&settings.tags),
            start: if is_planar { Vec3::ZERO } else { Vec3::Y * settings.start_offset },
            spans: settings.degrees().map(span).collect(),
            settings,
        }
    }

    #[inline(always)]
    fn cast(
        &self,
        space: &impl Space,
        viewer: &Viewer,
        cursor: &mut Cursor,
        mut reading: Option<&mut Reading>,
    ) {
        let RaySettings { layers, hit_from_inside, .. } = self.settings;
        let [x, y, z] = viewer.pose.axes();
        let axes = [x * viewer.scale.x, y * viewer.scale.y, z * viewer.scale.z];
        let origin = viewer.pose.position + combine(&axes, self.start);
        let thickness = self.settings.radius / self.settings.length;
        let tags = self.tags.tags();
        let mut outs = cursor.rest().chunks_exact_mut(tags.len() + 2);
        for spans in self.spans.chunks(BATCH) {
            let mut rays = ArrayVec::<_, BATCH>::new();
            let mut hits = ArrayVec::<_, BATCH>::new();
            for span in spans {
                let span = combine(&axes, *span);
                let length = span.length();
                // An agent that is scaled to nothing still needs some direction.
                let direction = if length > 0.0 { span / length } else { Vec3::X };
                rays.push(Ray { direction, length, radius: thickness * length });
                hits.push(None);
            }
            space.cast(
                viewer,
                &Fan { origin, rays: &rays, layers, hit_from_inside, tags },
                &mut hits,
            );

            for ((ray, hit), out) in rays.iter().zip(&hits).zip(&mut outs) {
                let (one_hot, rest) = out.split_at_mut(tags.len());
                // Whether a ray has hit cannot be predicted, so this has no branch.
                let RayHit { tag, distance, .. } = *hit.as_ref().unwrap_or(&NO_HIT);
                for (value, listed) in one_hot.iter_mut().zip(tags) {
                    *value = f32::from(*listed == tag);
                }
                let fraction = if ray.length > 0.0 { distance / ray.length } else { 0.0 };
                rest[0] = f32::from(hit.is_none());
                rest[1] = f32::from_bits(select_unpredictable(
                    hit.is_none(),
                    1_f32.to_bits(),
                    fraction.to_bits(),
                ));
            }
            if let Some(reading) = &mut reading {
                let cast = rays.iter().zip(&hits).map(|(&ray, &hit)| CastRay { origin, ray, hit });
                reading.rays.extend(cast);
            }
        }
    }
}

impl Perception for Rays {
    #[inline]
    fn write(&self, space: &impl Space, viewer: &Viewer, cursor: &mut Cursor) {
        self.cast(space, viewer, cursor, None);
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
        (self.rays.spans.len() * self.rays.settings.floats_per_ray()).into()
    }

    fn describe(&self) -> Option<Description> {
        Some(self.mount.describe(self.rays.settings.describe(SpaceOf::<S>::PLANAR)))
    }

    fn install(&mut self, world: &mut World) {
        SpaceOf::<S>::install(world);
        world.init_resource::<SpareReadings>();
    }

    fn sense(&mut self, (mut space, mut recorder): SystemParamItem<Self::Param>, rows: FieldRows) {
        recorder.sense(&mut space, &self.mount, rows, |space, viewer, cursor, reading| {
            self.rays.cast(space, viewer, cursor, reading);
        });
    }

    fn capture(
        &mut self,
        (mut space, mut recorder): SystemParamItem<Self::Param>,
        rows: FieldRows,
    ) {
        self.missing_tags.watch(&space, &rows);
        recorder.capture(
            &mut space,
            &self.mount,
            rows,
            &self.rays,
            |space, viewer, cursor, reading| {
                self.rays.cast(space, viewer, cursor, reading);
            },
        );
    }
}
