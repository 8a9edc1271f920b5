//! Rays, grids and entity lists against brute force, in random worlds.
//!
//! In an exact world the answers must be the same, ties and tangents included. In the others, a
//! body within [`ROUNDING`] of a verdict may fall either way.

use crate::brute_force::{Convex, frame};
use crate::harness::{FIELD, Harness, assert_within};
use crate::worlds::{AGENTS, LISTED, Scene, Thing, recipes, scene};
use bevy_ecs::prelude::*;
use bevy_math::{DQuat, DVec3};
use proptest::prelude::*;
use throng::Sensor;
use throng_sensors::*;

const ROUNDING: f64 = 2e-4;

/// What the agents of a scene sensed.
pub(crate) struct Sensed {
    pub(crate) harness: Harness,
    pub(crate) entities: Vec<Entity>,
    pub(crate) rows: Vec<Vec<f32>>,
}

impl Sensed {
    fn new(scene: &Scene, planar: impl Sensor, spatial: impl Sensor) -> Self {
        let mut harness =
            if scene.is_planar { Harness::new(planar) } else { Harness::new(spatial) };
        let entities = scene.spawn(&mut harness.world);
        Self { rows: harness.rows(&entities[..AGENTS]), harness, entities }
    }

    fn readings(&self, agent: usize) -> &Readings {
        self.harness.world.get(self.entities[agent]).unwrap()
    }

    fn index_of(&self, entity: Entity) -> usize {
        self.entities.iter().position(|known| *known == entity).unwrap()
    }
}

/// How much shapes are grown to find what may touch, and to find what must.
fn margins(scene: &Scene) -> (f64, f64) {
    if scene.is_exact { (1e-11, 1e-11) } else { (ROUNDING, -ROUNDING) }
}

/// A vector to the right of, above and ahead of an agent, in its local space.
fn local(scene: &Scene, right: f64, up: f64, ahead: f64) -> DVec3 {
    if scene.is_planar { DVec3::new(right, ahead, 0.0) } else { DVec3::new(right, up, -ahead) }
}

/// The documented order of bodies at the same distance. Things are spawned in index order.
fn tie_order(scene: &Scene, index: usize) -> impl PartialOrd + use<> {
    let thing = &scene.things[index];
    let middle = Convex::of(thing, scene.is_planar).middle().to_array();
    (thing.tie_break, middle, Tag::new(thing.tag), index)
}

fn least<T: PartialOrd>(items: impl Iterator<Item = T>) -> Option<T> {
    items.min_by(|a, b| a.partial_cmp(b).unwrap())
}

pub(crate) fn check_rays(
    scene: &Scene,
    settings: &RaySettings,
    sensed: &Sensed,
    (loose, tight): (f64, f64),
) {
    let per_side = settings.rays_per_side as i32;
    let step = f64::from(settings.max_degrees) / f64::from(per_side.max(1));
    for (agent, row) in sensed.rows.iter().enumerate() {
        let (position, rotation) = frame(&scene.things[agent], scene.is_planar);
        let scale = scene.things[agent].transform.scale.as_dvec3();
        let place = |point: DVec3| position + rotation * (scale * point);
        let (unscaled, origin) = (
            f64::from(settings.length),
            place(local(scene, 0.0, settings.start_offset.into(), 0.0)),
        );
        let casts: Vec<_> = sensed.readings(agent).rays(FIELD).collect();
        assert_eq!((casts.len(), row.len()), (settings.ray_count(), 4 * casts.len()));
        for ((cast, floats), index) in casts.iter().zip(row.chunks(4)).zip(0..) {
            let angle = (90.0 + f64::from(index - per_side) * step).to_radians();
            let end = place(local(
                scene,
                unscaled * angle.cos(),
                settings.end_offset.into(),
                unscaled * angle.sin(),
            ));
            let (direction, length) = (end - origin).normalize_and_length();
            let radius = f64::from(settings.radius) * length / unscaled;

            // The earliest and the latest distance at which each body can rightly be hit.
            let window = |(index, thing): (usize, &Thing)| {
                let shape = Convex::of(thing, scene.is_planar);
                let start = shape.distance(origin) - radius;
                let earliest =
                    shape.first_within(radius + loose, origin, direction, length + loose);
                if earliest.is_infinite() || start <= tight && !settings.hit_from_inside {
                    return None;
                }
                let crossing =
                    shape.crossing(loose, origin, direction).filter(|at| *at <= length + tight);
                let latest = shape.first_within(radius + tight, origin, direction, length + tight);
                let latest = crossing.map_or(latest, |at| latest.min(at + 50.0 * loose));
                let may_pass = start <= loose && !settings.hit_from_inside;
                Some((index, earliest, if may_pass { f64::INFINITY } else { latest }))
            };
            let windows: Vec<_> =
                scene.visible_to(agent, settings.layers).filter_map(window).collect();
            let deadline = least(windows.iter().map(|window| window.2)).unwrap_or(f64::INFINITY);
            let context = format!("agent {agent}, ray {index}: {cast:?} against {windows:?}");
            let Some(hit) = cast.hit else {
                assert!(deadline.is_infinite() && floats == [0.0, 0.0, 1.0, 1.0], "{context}");
                continue;
            };
            let (found, distance) = (sensed.index_of(hit.entity), f64::from(hit.distance));
            let window = windows.iter().find(|window| window.0 == found).expect(&context);
            assert!(
                window.1 - ROUNDING <= distance && distance <= deadline + ROUNDING,
                "{context}"
            );
            let one_hot = [0, 1].map(|slot| f32::from(scene.things[found].slot() == Some(slot)));
            assert_within(floats, &[one_hot[0], one_hot[1], 0.0, (distance / length) as f32], 1e-5);
            if loose == tight {
                let tied = windows.iter().filter(|window| window.2 <= deadline + 5e-5);
                let rank = |index: usize| {
                    (scene.things[index].slot().unwrap_or(2), tie_order(scene, index), index)
                };
                assert_eq!(found, least(tied.map(|window| rank(window.0))).unwrap().2, "{context}");
            }
        }
    }
}

pub(crate) fn check_grid(
    scene: &Scene,
    settings: &GridSettings,
    sensed: &Sensed,
    (loose, tight): (f64, f64),
) {
    let ([across, along], [width, depth]) = (settings.cells, settings.cell_size.map(f64::from));
    let half_size = local(scene, width / 2.0, settings.half_height.into(), depth / 2.0).abs();
    for (agent, row) in sensed.rows.iter().enumerate() {
        let (position, rotation) = frame(&scene.things[agent], scene.is_planar);
        let rotation = if settings.turns { rotation } else { DQuat::IDENTITY };
        let shapes: Vec<_> = scene
            .visible_to(agent, settings.layers)
            .filter_map(|(_, thing)| Some((thing.slot()?, Convex::of(thing, scene.is_planar))))
            .collect();
        for (ix, iz) in (0..across).flat_map(|ix| (0..along).map(move |iz| (ix, iz))) {
            let offset = |index: usize, count: usize| index as f64 - (count - 1) as f64 / 2.0;
            let middle = position
                + rotation
                    * local(scene, offset(ix, across) * width, 0.0, offset(iz, along) * depth);
            let cell = Convex::cuboid(middle, rotation, half_size, scene.is_planar);
            let near = shapes
                .iter()
                .filter(|(_, shape)| shape.distance(middle) <= half_size.length() + loose);
            // Each one's slot, its gap to the cell, and its distance by the one-hot rule.
            let touching: Vec<_> = near
                .map(|(slot, shape)| {
                    let (min, max) = shape.bounds();
                    (*slot, shape.gap(&cell), middle.clamp(min, max).distance(position))
                })
                .filter(|body| body.1 <= loose)
                .collect();
            let found = [0, 1].map(|slot| row[(slot * across + across - 1 - ix) * along + iz]);
            let context = format!("agent {agent}, cell {ix} {iz}: {found:?} against {touching:?}");
            let certain = || touching.iter().filter(|body| body.1 <= tight);
            if settings.encoding == GridEncoding::Counting {
                for (slot, count) in found.into_iter().enumerate() {
                    let fewest = certain().filter(|body| body.0 == slot).count() as f32;
                    let most = touching.iter().filter(|body| body.0 == slot).count() as f32;
                    assert!((fewest..=most).contains(&count), "{context}");
                }
                continue;
            }
            let best = least(certain().map(|body| body.2));
            let mut winners =
                touching.iter().filter(|body| best.is_none_or(|best| body.2 <= best + loose));
            let one_hot = |slot| [0, 1].map(|channel| f32::from(Some(channel) == slot));
            if loose == tight {
                assert_eq!(found, one_hot(winners.map(|body| body.0).min()), "{context}");
            } else {
                let may_be_empty = best.is_none() && found == [0.0; 2];
                assert!(
                    may_be_empty || winners.any(|body| found == one_hot(Some(body.0))),
                    "{context}"
                );
            }
        }
    }
}

pub(crate) fn check_list(scene: &Scene, settings: &EntityListSettings, sensed: &Sensed) {
    let (range, dimensions) = (f64::from(settings.range), if scene.is_planar { 2 } else { 3 });
    let (loose, tight) = margins(scene);
    for (agent, row) in sensed.rows.iter().enumerate() {
        let (position, rotation) = frame(&scene.things[agent], scene.is_planar);
        let to_local = if settings.turns { rotation.inverse() } else { DQuat::IDENTITY };
        let offset =
            |index: usize| Convex::of(&scene.things[index], scene.is_planar).middle() - position;
        let mut expected: Vec<_> = scene
            .visible_to(agent, settings.layers)
            .filter(|(_, thing)| settings.tags.is_empty() || thing.slot().is_some())
            .map(|(index, _)| (offset(index).length(), tie_order(scene, index), index))
            .filter(|entry| entry.0 <= range + loose)
            .collect();
        expected.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let listed = sensed.readings(agent).entities(FIELD);
        let found: Vec<_> = listed.map(|entity| sensed.index_of(entity)).collect();
        let certain = expected.iter().filter(|entry| entry.0 <= range + tight).count();
        let counts = certain.min(settings.max_entities)..=expected.len().min(settings.max_entities);
        assert!(counts.contains(&found.len()), "agent {agent} lists {found:?}, not {counts:?}");
        let mut floats = Vec::new();
        for (place, &index) in found.iter().enumerate() {
            let is_as_near = |entry: &(f64, _, usize)| {
                entry.2 == index && (entry.0 - expected[place].0).abs() < loose
            };
            let is_right =
                index == expected[place].2 || !scene.is_exact && expected.iter().any(is_as_near);
            assert!(
                is_right && !found[..place].contains(&index),
                "agent {agent}, place {place} of {found:?}"
            );
            let heading =
                frame(&scene.things[index], scene.is_planar).1 * local(scene, 0.0, 0.0, 1.0);
            floats.extend([1.0, offset(index).length() / range]);
            floats.extend(&(to_local * offset(index) / range).to_array()[..dimensions]);
            floats.extend(&(to_local * heading).to_array()[..dimensions]);
        }
        floats.resize(settings.max_entities * (2 + 2 * dimensions), 0.0);
        assert_within(row, &floats.iter().map(|&value| value as f32).collect::<Vec<_>>(), 1e-4);
    }
}

fn one_of<T: Clone + std::fmt::Debug + 'static>(values: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop::sample::select(values.to_vec())
}

prop_compose! {
    pub(crate) fn ray_settings()(
        rays_per_side in one_of(&[0, 2, 3, 17]),
        max_degrees in 0.0..=180.0_f32,
        length in one_of(&[2.0, 8.0, 64.0]),
        radius in one_of(&[0.0, 0.5]),
        offsets in one_of(&[(0.0, 0.0), (0.5, 0.5), (1.0, -0.5)]),
        layers in 1..4_u32,
        hit_from_inside: bool,
    ) -> RaySettings {
        let settings = RaySettings::default().tags(LISTED).alternating(false).layers(layers);
        let settings = settings.rays_per_side(rays_per_side).max_degrees(max_degrees).length(length);
        settings.radius(radius).start_offset(offsets.0).end_offset(offsets.1).hit_from_inside(hit_from_inside)
    }
}

prop_compose! {
    pub(crate) fn grid_settings()(
        cells in [1..7_usize, 1..7_usize],
        cell_size in [one_of(&[0.5, 1.0, 2.0]), one_of(&[1.0, 3.0])],
        half_height in one_of(&[0.0, 0.5, 2.0]),
        turns: bool,
        encoding in one_of(&[GridEncoding::OneHot, GridEncoding::Counting]),
        layers in 1..4_u32,
    ) -> GridSettings {
        let settings = GridSettings::default().tags(LISTED).cells(cells).cell_size(cell_size);
        settings.half_height(half_height).turns(turns).encoding(encoding).layers(layers)
    }
}

prop_compose! {
    pub(crate) fn list_settings()(
        max_entities in one_of(&[1, 4, 20, 256]),
        range in one_of(&[1.5, 5.0, 100.0]),
        tags in one_of(&[&LISTED[..], &[]]),
        turns: bool,
        layers in 1..4_u32,
    ) -> EntityListSettings {
        use EntityFeature::{Distance, Heading, Position, Present};
        let settings = EntityListSettings::default().features([Present, Distance, Position, Heading]);
        settings.max_entities(max_entities).range(range).tags(tags).turns(turns).layers(layers)
    }
}

proptest! {
    #[test]
    fn rays_equal_brute_force((seed, is_planar, is_exact, count, room) in recipes(), mut settings in ray_settings()) {
        if is_exact {
            let level = settings.start_offset;
            settings = settings.rays_per_side(2).max_degrees(180.0).end_offset(level);
        }
        let scene = scene(seed, is_planar, is_exact, count, room);
        let sensed = Sensed::new(&scene, RaySensor2d::new(settings.clone())?, RaySensor3d::new(settings.clone())?);
        check_rays(&scene, &settings, &sensed, margins(&scene));
    }

    #[test]
    fn grids_equal_brute_force((seed, is_planar, is_exact, count, room) in recipes(), settings in grid_settings()) {
        let scene = scene(seed, is_planar, is_exact, count, room);
        let sensed = Sensed::new(&scene, GridSensor2d::new(settings.clone())?, GridSensor3d::new(settings.clone())?);
        check_grid(&scene, &settings, &sensed, margins(&scene));
    }

    #[test]
    fn entity_lists_equal_brute_force((seed, is_planar, is_exact, count, room) in recipes(), settings in list_settings()) {
        let scene = scene(seed, is_planar, is_exact, count, room);
        let (planar, spatial) = (EntityListSensor2d::new(settings.clone())?, EntityListSensor3d::new(settings.clone())?);
        check_list(&scene, &settings, &Sensed::new(&scene, planar, spatial));
    }
}
