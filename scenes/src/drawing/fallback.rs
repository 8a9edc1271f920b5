//! The drawing of a scene that has none of its own.

use super::canvas::{self, Canvas};
use super::cast::{Member, members};
use super::palette::{AMBER, BLUE, GREEN, RED, Rgba, STONE, TILE, VIOLET, mix};
use bevy_ecs::prelude::*;
use bevy_math::{Rect, Vec2, Vec3};
use bevy_transform::components::Transform;
use std::collections::BTreeSet;
use throng_sensors::{Arena, Detectable, Geometry, Hierarchy, Layers, Tag};

const TEAM_COLORS: [Rgba; 4] = [BLUE, RED, AMBER, VIOLET];
const TAG_COLORS: [Rgba; 4] = [GREEN, AMBER, VIOLET, RED];
const AGENT_RADIUS: f32 = 0.5;

/// Shows the `Detectable`s and the agents from above, each arena in a panel. If no agent has a
/// `Transform`, each is a tile, tinted by its episode's reward, with a dot that its action moves.
pub(crate) fn draw_any(world: &mut World, canvas: &mut Canvas) {
    let mut members = members(world, None);
    members.sort_by_key(|member| member.id);
    if members.iter().any(|member| world.get::<Transform>(member.entity).is_some()) {
        let bodies = world.run_system_cached_with(find_bodies, &members[..]).unwrap_or_default();
        return draw_bodies(&bodies, canvas);
    }
    let largest = members.iter().fold(1e-6, |most, member| member.episode_reward.abs().max(most));
    for (index, member) in members.iter().enumerate() {
        if canvas.panel(index, members.len(), Vec2::ONE) {
            let tint = if member.episode_reward < 0.0 { RED } else { GREEN };
            let color = mix(TILE, tint, member.episode_reward.abs() / largest);
            canvas.rectangle(Vec2::ZERO, Vec2::splat(0.9), color);
            let stick = member.stick.clamp(Vec2::NEG_ONE, Vec2::ONE);
            canvas.circle(0.27 * stick, 0.15, team_color(member.team));
            canvas.agent(member.entity, Vec2::ZERO, AGENT_RADIUS);
        }
    }
}

fn team_color(team: u16) -> Rgba {
    TEAM_COLORS[usize::from(team) % TEAM_COLORS.len()]
}

struct Body {
    entity: Entity,
    place: Transform,
    arena: Arena,
    tag: Tag,
    shape: Option<Geometry>,
    /// Only an agent has one.
    team: Option<u16>,
}

/// The scenery, and then the agents.
fn find_bodies(
    InRef(members): InRef<[Member]>,
    hierarchy: Hierarchy,
    shapes: Query<(Entity, &Detectable, Option<&Layers>)>,
) -> Vec<Body> {
    let scenery = shapes.iter().filter(|(.., layers)| *layers != Some(&Layers(0)));
    let scenery = scenery.map(|(entity, shape, _)| (entity, Some(shape.geometry()), None));
    let agents = members.iter().map(|member| (member.entity, None, Some(member.team)));
    let body = |(entity, shape, team)| {
        let (place, (arena, tag)) = (hierarchy.world_transform(entity)?, hierarchy.labels(entity)?);
        Some(Body { entity, place, arena, tag, shape, team })
    };
    scenery.chain(agents).filter_map(body).collect()
}

fn draw_bodies(bodies: &[Body], canvas: &mut Canvas) {
    use Geometry::{Capsule, Circle, Cuboid, Rectangle, Segment, Sphere};
    let is_spatial =
        |it: &Body| matches!(it.shape, Some(Sphere { .. } | Cuboid { .. } | Capsule { .. }));
    let is_spatial = bodies.iter().any(is_spatial);
    let flatten = |point: Vec3| canvas::flatten(point, is_spatial);
    canvas.is_from_above = is_spatial;
    let arenas = Vec::from_iter(BTreeSet::from_iter(bodies.iter().map(|body| body.arena)));
    let tags = Vec::from_iter(BTreeSet::from_iter(bodies.iter().map(|body| body.tag)));
    let area = (bodies.iter())
        .fold(Rect::EMPTY, |area, body| area.union_point(flatten(body.place.translation)));
    // Rounding keeps the panels still while the bodies move.
    let reach = area.min.abs().max(area.max.abs()) + 2.0 * AGENT_RADIUS;
    let panel = reach.map(|reach| 2.0 * reach.log2().ceil().exp2());

    for body in bodies {
        let arena = arenas.partition_point(|arena| *arena < body.arena);
        if arenas.len() > 1 && !canvas.panel(arena, arenas.len(), panel) {
            continue;
        }
        let at = |point: Vec3| flatten(body.place.transform_point(point));
        let (center, scale) = (at(Vec3::ZERO), body.place.scale.abs().max_element());
        let color = match tags.partition_point(|tag| *tag < body.tag) {
            _ if body.tag == Tag::NONE => STONE,
            index => mix(TAG_COLORS[index % TAG_COLORS.len()], TILE, 0.25),
        };
        let mut stick = |from: Vec3, to: Vec3, radius: f32| {
            canvas.line(at(from), at(to), 2.0 * radius * scale, color);
            [from, to].into_iter().for_each(|end| canvas.circle(at(end), radius * scale, color));
        };
        let slab = |x: Vec3, y: Vec3| [x + y, x - y, -x - y, y - x].map(|corner| at(0.5 * corner));
        match body.shape {
            Some(Circle { radius } | Sphere { radius }) => {
                canvas.circle(center, radius * scale, color);
            }
            Some(Rectangle { size: [x, y] }) => {
                canvas.polygon(&slab(Vec3::X * x, Vec3::Y * y), color)
            }
            Some(Cuboid { size: [x, _, z] }) => {
                canvas.polygon(&slab(Vec3::X * x, Vec3::Z * z), color)
            }
            Some(Segment { from, to, radius }) => {
                stick(Vec2::from(from).extend(0.0), Vec2::from(to).extend(0.0), radius);
            }
            Some(Capsule { from, to, radius }) => stick(from.into(), to.into(), radius),
            _ => {}
        }
        if let Some(team) = body.team {
            let ahead = at(if is_spatial { Vec3::NEG_Z } else { Vec3::Y }) - center;
            canvas.dart(center, AGENT_RADIUS * ahead.normalize_or(Vec2::Y), team_color(team));
            canvas.agent(body.entity, center, AGENT_RADIUS);
        }
    }
}
