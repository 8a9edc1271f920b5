//! A dedicated server on `bevy_ecs` alone: no `App`, and no other Bevy crate.
//!
//! `cargo run -p throng --no-default-features --example server`

use bevy_ecs::prelude::*;
use throng::prelude::*;

/// Walks along a line, from post 0 to post 9.
#[derive(Component, Default)]
#[require(Agent<Guard>)]
struct Guard {
    post: usize,
}

const POSTS: usize = 10;
const LEFT: usize = 0;
const RIGHT: usize = 1;

fn main() -> Result {
    let (mut world, mut tick) = (World::new(), Schedule::default());
    throng::install(&mut world, &mut tick, throng::Settings::default().seed(7));
    let guard = Behavior::new("Guard").field("post", POSTS).discrete_actions([2]);
    world.add_behavior::<Guard>(guard.policy(RandomPolicy).every(2).latency(1))?;
    world.resource_mut::<Schedules>().add_systems(Observe, observe);
    tick.add_systems(walk.in_set(ThrongSystems::Act));
    world.spawn_batch((0..10_000).map(|_| Guard::default()));

    for _ in 0..500 {
        tick.run(&mut world);
    }
    let mut census = [0; POSTS];
    world.query::<&Guard>().iter(&world).for_each(|guard| census[guard.post] += 1);
    let decisions = world.resource::<Engine>().stats().decisions;
    println!("after {decisions} decisions, the guards at each post: {census:?}");
    Ok(())
}

fn observe(mut rows: Observations<Guard>, guards: Query<&Guard>) {
    rows.write("post", &guards, |guard, cursor| {
        cursor.one_hot(guard.post, POSTS);
    });
    rows.mask(&guards, |guard, mask| {
        if guard.post == 0 {
            mask.block(0, LEFT);
        } else if guard.post == POSTS - 1 {
            mask.block(0, RIGHT);
        }
    });
}

fn walk(actions: Actions, mut guards: Query<(&Agent<Guard>, &mut Guard)>) {
    for (agent, mut guard) in &mut guards {
        // An action is held until the next one lands. Take one step for each decision.
        if let Some(action) = actions.get(agent).filter(|action| action.is_new()) {
            guard.post =
                if action.discrete()[0] as usize == LEFT { guard.post - 1 } else { guard.post + 1 };
        }
    }
}
