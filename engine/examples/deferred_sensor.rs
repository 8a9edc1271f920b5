//! A costly sensor of your own that leaves the frame. Observe only copies the cheeses and each
//! mouse's position, and a worker adds up the smells.
//!
//! `cargo run -p throng --example deferred_sensor`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::{prelude::*, system::SystemParamItem};
use bevy_math::Vec2;
use throng::{FieldRows, Settings, Shape, View, prelude::*};

#[derive(Component)]
struct Position(Vec2);

#[derive(Component)]
struct Cheese(Vec2);

/// Where the cheeses were when the mice were observed.
#[derive(Default)]
struct Cheeses(Vec<Vec2>);

impl View for Cheeses {
    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Vec2>()
    }
}

/// Smells every cheese at four points about the agent.
struct Nose;

const WHISKERS: [Vec2; 4] = [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y];

impl Sensor for Nose {
    type Param =
        (Query<'static, 'static, &'static Cheese>, Query<'static, 'static, &'static Position>);

    fn shape(&self) -> Shape {
        WHISKERS.len().into()
    }

    fn sense(&mut self, (cheeses, positions): SystemParamItem<Self::Param>, mut rows: FieldRows) {
        let view = rows.capture_view(|view: &mut Cheeses| {
            view.0.clear();
            view.0.extend(cheeses.iter().map(|cheese| cheese.0));
        });
        rows.defer(
            &view,
            |mouse| Some(positions.get(mouse).ok()?.0),
            |view, &position, cursor| {
                for whisker in WHISKERS.map(|whisker| position + whisker) {
                    let smells = view.0.iter().map(|cheese| 1.0 / (1.0 + cheese.distance(whisker)));
                    cursor.push(smells.sum::<f32>());
                }
            },
        );
    }
}

struct Mouse;

fn main() -> Result {
    let mouse = Behavior::new("Mouse").sensor("smell", Nose).discrete_actions([4]).latency(1);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::new(Settings::default().workers(1)));
    let world = app.world_mut();
    let behavior = world.add_behavior::<Mouse>(mouse.policy(RandomPolicy))?;
    let place = |index: u16| Vec2::new(f32::from(index % 32), f32::from(index / 32));
    world.spawn_batch((0..1000).map(|index| Cheese(place(index))));
    world.spawn_batch((0..200).map(|index| (Agent::<Mouse>::default(), Position(place(index)))));

    for _ in 0..10 {
        world.run_schedule(FixedUpdate);
        // The rest of the game's frame.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    for (field, time) in world.resource::<Engine>().sensor_times(behavior) {
        println!(
            "`{field}` took {:.1?} in frames, and {:.1?} beside them",
            time.on_caller, time.on_workers
        );
    }
    Ok(())
}
