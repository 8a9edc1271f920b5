//! Turns a scene's shapes into the triangles that are in view.

use super::lens::Lens;
use super::palette::Rgba;
use bevy_ecs::entity::Entity;
use bevy_math::{Rect, Vec2, Vec3};
use std::f32::consts::TAU;

/// The shapes after these are left out, so that a huge crowd cannot exhaust the graphics memory.
const MOST_VERTICES: usize = 2_000_000;
/// In pixels. A smaller circle or a thinner line would flicker as it moves.
const LEAST_RADIUS: f32 = 0.6;
/// The panels are laid out for a window of about this shape.
const WINDOW_ASPECT: f32 = 1.4;
/// A view is legible if an agent has at least this radius in pixels.
const LEGIBLE_RADIUS: f32 = 5.0;
/// It must also have no more than about this many agents.
const LEGIBLE_CROWD: f32 = 300.0;

/// What [`Scene::draw`](crate::Scene::draw) paints on, back to front, in the scene's own units.
///
/// Y is up. A colour is red, green and blue in sRGB, and then opacity. Shapes that are out of view
/// cost almost nothing.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_math::Vec2, throng_scenes::Canvas};
/// #[derive(Component)]
/// struct Pigeon(Vec2);
///
/// fn draw(world: &mut World, canvas: &mut Canvas) {
///     canvas.rectangle(Vec2::ZERO, Vec2::splat(20.0), [24, 32, 45, 255]);
///     for (entity, &Pigeon(at)) in world.query::<(Entity, &Pigeon)>().iter(world) {
///         canvas.circle(at, 0.3, [86, 182, 255, 255]);
///         canvas.agent(entity, at, 0.3);
///     }
/// }
/// ```
pub struct Canvas {
    /// With none, it only measures the drawing and finds the agents.
    lens: Option<Lens>,
    /// The middle of the current panel.
    origin: Vec2,
    /// Whether the agents live in three dimensions.
    pub(super) is_from_above: bool,
    pub(crate) extent: Rect,
    /// In pixels from the window's centre.
    pub(crate) vertices: Vec<(Vec2, Rgba)>,
    pub(crate) triangles: Vec<[u32; 3]>,
    pub(crate) markers: Vec<Marker>,
}

/// Where an agent was drawn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker {
    pub(crate) entity: Entity,
    pub(crate) center: Vec2,
    pub(crate) radius: f32,
    /// Where the origin of its own world was drawn.
    origin: Vec2,
    is_from_above: bool,
}

impl Marker {
    /// Where a point of the agent's world is drawn.
    pub(crate) fn place(&self, point: Vec3) -> Vec2 {
        self.origin + flatten(point, self.is_from_above)
    }
}

/// The XY plane of a 2-D world, or the ground of a 3-D one with -Z at the top.
pub(super) fn flatten(point: Vec3, is_from_above: bool) -> Vec2 {
    if is_from_above { Vec2::new(point.x, -point.z) } else { point.truncate() }
}

impl Canvas {
    /// Moves the origin to the middle of one of `count` panels that lie side by side, for agents
    /// with small worlds of their own. If it returns false, the panel is out of view: skip it.
    ///
    /// Do not number them by the order of a query, which changes when an agent is selected.
    pub fn panel(&mut self, index: usize, count: usize, size: Vec2) -> bool {
        let columns = ((count as f32 * WINDOW_ASPECT * size.y / size.x).sqrt().round() as usize)
            .clamp(1, count.max(1));
        self.origin = size * Vec2::new((index % columns) as f32, -((index / columns) as f32));
        self.shows(Vec2::ZERO, 0.5 * size) || self.lens.is_none()
    }

    /// How large a unit is on the screen, to leave out detail that is too small to see.
    pub fn pixels_per_unit(&self) -> f32 {
        self.lens.map_or(0.0, |lens| lens.pixels_per_unit)
    }

    /// Says where an agent is, so that it can be clicked. It paints nothing.
    ///
    /// What a selected agent senses is drawn at its X and Y in the world, from the current origin.
    pub fn agent(&mut self, entity: Entity, center: Vec2, radius: f32) {
        if self.shows(center, Vec2::splat(radius)) || self.lens.is_none() {
            let Self { origin, is_from_above, .. } = *self;
            self.markers.push(Marker {
                entity,
                center: origin + center,
                radius,
                origin,
                is_from_above,
            });
        }
    }

    /// Fills a circle.
    pub fn circle(&mut self, center: Vec2, radius: f32, color: [u8; 4]) {
        if !self.shows(center, Vec2::splat(radius)) {
            return;
        }
        let radius = self.at_least_visible(radius);
        // This many sides stay within a third of a pixel of the circle.
        let sides = ((4.0 * (radius * self.pixels_per_unit()).sqrt()) as usize).clamp(4, 96);
        let turn = Vec2::from_angle(TAU / sides as f32);
        let spokes = std::iter::successors(Some(Vec2::X * radius), |&it| Some(turn.rotate(it)));
        self.fill(spokes.take(sides).map(|spoke| center + spoke), color);
    }

    /// Fills an upright rectangle.
    pub fn rectangle(&mut self, center: Vec2, size: Vec2, color: [u8; 4]) {
        let (rising, falling) = (0.5 * size, 0.5 * size.with_y(-size.y));
        self.polygon(&[rising, falling, -rising, -falling].map(|corner| center + corner), color);
    }

    /// Fills a convex polygon.
    pub fn polygon(&mut self, corners: &[Vec2], color: [u8; 4]) {
        let area = corners.iter().fold(Rect::EMPTY, |area, &corner| area.union_point(corner));
        let is_shape = corners.len() >= 3 && corners.iter().all(|corner| corner.is_finite());
        if is_shape && self.shows(area.center(), area.half_size()) {
            self.fill(corners.iter().copied(), color);
        }
    }

    /// Draws a line, at least a pixel wide.
    pub fn line(&mut self, from: Vec2, to: Vec2, width: f32, color: [u8; 4]) {
        let aside = (to - from).perp().normalize_or_zero() * self.at_least_visible(0.5 * width);
        self.polygon(&[from + aside, to + aside, to - aside, from - aside], color);
    }
}

impl Canvas {
    pub(crate) fn new(lens: Option<Lens>) -> Self {
        let (vertices, triangles, markers) = Default::default();
        let (origin, extent) = (Vec2::ZERO, Rect::EMPTY);
        Self { lens, origin, is_from_above: false, extent, vertices, triangles, markers }
    }

    /// Starts again, and keeps the buffers.
    pub(crate) fn clear(&mut self, lens: Lens) {
        (self.lens, self.origin, self.extent) = (Some(lens), Vec2::ZERO, Rect::EMPTY);
        self.vertices.clear();
        self.triangles.clear();
        self.markers.clear();
    }

    pub(crate) fn leave_panel(&mut self) {
        self.origin = Vec2::ZERO;
    }

    /// For a canvas that has only measured: how far to zoom in from a lens that shows it all.
    pub(crate) fn legible_zoom(&self, whole: Lens) -> f32 {
        let for_size = match self.markers.first() {
            Some(agent) if agent.radius > 0.0 => {
                LEGIBLE_RADIUS / (agent.radius * whole.pixels_per_unit)
            }
            _ => 1.0,
        };
        let for_crowd = (self.markers.len() as f32 / LEGIBLE_CROWD).sqrt();
        for_size.max(for_crowd).max(1.0)
    }

    /// Whether shapes have been left out.
    pub(crate) fn is_full(&self) -> bool {
        self.vertices.len() >= MOST_VERTICES
    }

    /// A triangle that points along `ahead`, whose length is its radius.
    pub(crate) fn dart(&mut self, center: Vec2, ahead: Vec2, color: Rgba) {
        let (tail, wing) = (center - 0.75 * ahead, 0.75 * ahead.perp());
        self.polygon(&[center + 1.2 * ahead, tail + wing, tail - wing], color);
    }

    fn at_least_visible(&self, radius: f32) -> f32 {
        self.lens.map_or(radius, |lens| radius.max(LEAST_RADIUS / lens.pixels_per_unit))
    }

    /// Whether all that lies within `reach` of a point is out of view, and can be skipped.
    #[inline]
    pub(crate) fn hides(&self, center: Vec2, reach: f32) -> bool {
        let area = Rect::from_center_half_size(self.origin + center, Vec2::splat(reach));
        self.lens.is_some_and(|lens| !lens.sees(area))
    }

    /// Counts an area as part of the drawing, and tells whether it is to be painted.
    #[inline]
    fn shows(&mut self, center: Vec2, half_size: Vec2) -> bool {
        let center = self.origin + center;
        let area = Rect { min: center - half_size, max: center + half_size };
        if !(area.min.is_finite() && area.max.is_finite()) {
            return false;
        }
        self.extent = self.extent.union(area);
        self.lens.is_some_and(|lens| lens.sees(area)) && !self.is_full()
    }

    fn fill(&mut self, corners: impl Iterator<Item = Vec2>, color: Rgba) {
        let Some(lens) = self.lens else { return };
        let (first, origin) = (self.vertices.len() as u32, self.origin);
        self.vertices.extend(corners.map(|corner| (lens.to_pixels(origin + corner), color)));
        let later = first + 2..self.vertices.len() as u32;
        self.triangles.extend(later.map(|corner| [first, corner - 1, corner]));
    }
}
