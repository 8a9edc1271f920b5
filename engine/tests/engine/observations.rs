//! Each way to write a row, checked against the row that the policy is given.

use crate::game::{Game, Tag, workers};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use bevy_math::{Quat, Vec2, Vec3};
use throng::prelude::*;
use throng::{FieldRows, Shape};

/// Its action is its whole row.
fn mirror(behavior: Behavior, width: usize) -> Behavior {
    let copy = Scripted::new("mirror", |decision| {
        decision.continuous.copy_from_slice(decision.observation)
    });
    behavior.continuous_actions(width).policy(copy)
}

fn observing(
    game: &mut Game,
    observe: impl Fn(&mut Observations, &Query<&Tag>) + Send + Sync + 'static,
) {
    let id = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, tags: Query<&Tag>| {
        observe(rows.of(id), &tags)
    });
}

#[test]
fn values_slices_and_one_hots_lie_in_declared_order() {
    let behavior = Behavior::new("Row").field("typed", 10).field("slice", 2).field("pieces", 8);
    let mut game = Game::new(workers(0), mirror(behavior, 20), 1);
    observing(&mut game, |rows, tags| {
        rows.write("pieces", tags, |_, cursor| {
            cursor.one_hot(1, 3).one_hot(None, 2).push(Vec2::NEG_Y).rest()[0] = 5.0;
        });
        rows.fill("slice", tags, |_| &[8.0, 9.0][..]);
        rows.fill("typed", tags, |_| (0.5, Vec3::new(1.0, 2.0, 3.0), Quat::IDENTITY, [6.0, 7.0]));
    });
    let row = [0.5, 1., 2., 3., 0., 0., 0., 1., 6., 7., 8., 9., 0., 1., 0., 0., 0., 0., -1., 5.];
    assert_eq!(game.tick()[&0].continuous, row);
}

#[test]
fn parallel_writes_give_each_agent_its_own_row() {
    let mut game =
        Game::new(workers(2), mirror(Behavior::new("Row").field("a", 1).field("b", 2), 3), 5000);
    observing(&mut game, |rows, tags| {
        rows.par_fill("a", tags, |tag| tag.0 as f32);
        rows.par_write("b", tags, |tag, cursor| _ = cursor.one_hot(tag.0 as usize % 2, 2));
    });
    let actions = game.tick();
    assert_eq!(actions.len(), 5000);
    for (id, seen) in actions {
        assert_eq!(seen.continuous, [id, 1 - id % 2, id % 2].map(|value| value as f32));
    }
}

#[test]
fn a_stacked_field_is_oldest_first_and_restarts_with_the_episode() {
    let behavior = mirror(Behavior::new("Row").field("who", 2).stack("who", 3), 6);
    let mut game = Game::new(workers(0), behavior.every(2).episode_limit(8), 0);
    game.spawn([9]);
    let new = game
        .ticks(12)
        .into_iter()
        .filter_map(|mut actions| actions.remove(&9).filter(|seen| seen.is_new));
    let expected = [
        [0., 0., 0., 0., 9., 3.],
        [0., 0., 9., 3., 9., 5.],
        [9., 3., 9., 5., 9., 7.],
        [9., 5., 9., 7., 9., 9.],
        [0., 0., 0., 0., 9., 11.],
        [0., 0., 9., 11., 9., 13.],
    ];
    assert_eq!(Vec::from_iter(new.map(|seen| seen.continuous)), expected);
}

#[test]
fn a_mask_holds_for_its_own_decision_only() {
    let behavior =
        Behavior::new("Masked").field("who", 2).discrete_actions([2, 5]).policy(RandomPolicy);
    let mut game = Game::new(workers(1), behavior, 2000);
    let (id, mut is_first) = (game.behavior, true);
    game.app.add_systems(Observe, move |mut rows: Observations, tags: Query<&Tag>| {
        if std::mem::take(&mut is_first) {
            rows.of(id).par_mask(&tags, |tag, mask| {
                _ = mask.block(0, 0).retain(1, |choice| choice as u64 == tag.0 % 5)
            });
        }
    });
    let is_forced = |(id, seen): (&u64, &crate::game::Seen)| seen.discrete == [1, *id as u32 % 5];
    assert_eq!(game.tick().iter().filter(|&pair| is_forced(pair)).count(), 2000);
    assert!(game.tick().iter().filter(|&pair| is_forced(pair)).count() < 500);
}

struct Doubler;

impl Sensor for Doubler {
    type Param = Query<'static, 'static, &'static Tag>;

    fn shape(&self) -> Shape {
        1.into()
    }

    fn sense(&mut self, tags: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        rows.for_each(|entity, cursor| _ = cursor.push(2.0 * tags.get(entity).unwrap().0 as f32));
    }
}

#[test]
fn a_sensor_writes_its_field() {
    let behavior = Behavior::new("Row").field("who", 2).sensor("double", Doubler);
    let mut game = Game::new(workers(0), mirror(behavior, 3), 4);
    assert_eq!(game.tick()[&3].continuous, [3.0, 2.0, 6.0]);
}

#[test]
fn markers_find_their_behaviour_and_observe_is_skipped_without_rows() {
    #[derive(Component)]
    struct Cat(f32);
    #[derive(Resource, Default)]
    struct Runs(u32);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::new(workers(0))).init_resource::<Runs>();
    // An agent may be spawned before its behaviour is added.
    app.world_mut().spawn((Agent::<Cat>::default(), Cat(9.0)));
    app.add_behavior::<Cat>(mirror(Behavior::new("Cat").field("lives", 1), 1).every(5)).unwrap();
    app.add_systems(
        Observe,
        |mut rows: Observations<Cat>, cats: Query<&Cat>, mut runs: ResMut<Runs>| {
            rows.fill("lives", &cats, |cat| cat.0);
            runs.0 += 1;
        },
    );
    let read = app.register_system(|actions: Actions, cat: Single<&Agent<Cat>>| {
        actions.get(*cat).map(|action| action.continuous()[0])
    });
    (0..11).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    assert_eq!(app.world_mut().run_system(read).unwrap(), Some(9.0));
    assert_eq!(app.world().resource::<Runs>().0, 2);
}
