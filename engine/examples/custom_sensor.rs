//! A sensor of your own: it declares its field's shape, and writes it for the agents that decide.
//!
//! `cargo run -p throng --example custom_sensor`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::{prelude::*, system::SystemParamItem};
use bevy_math::Vec2;
use throng::{FieldRows, Shape, prelude::*};

#[derive(Component)]
struct Position(Vec2);

#[derive(Resource)]
struct Cheese(Vec2);

/// Smells the cheese at some points on a circle about the agent.
struct Whiskers {
    count: usize,
}

impl Sensor for Whiskers {
    type Param = (Res<'static, Cheese>, Query<'static, 'static, &'static Position>);

    fn shape(&self) -> Shape {
        self.count.into()
    }

    fn sense(&mut self, (cheese, positions): SystemParamItem<Self::Param>, mut rows: FieldRows) {
        rows.par_for_each(|entity, cursor| {
            let Ok(Position(centre)) = positions.get(entity) else { return };
            for whisker in 0..self.count {
                let angle = std::f32::consts::TAU * whisker as f32 / self.count as f32;
                cursor.push(1.0 / (1.0 + cheese.0.distance(centre + Vec2::from_angle(angle))));
            }
        });
    }
}

struct Mouse;

fn main() -> Result {
    let follow_the_smell = Scripted::new("nose", |decision| {
        let smells = (0..).zip(decision.observation);
        decision.discrete[0] = smells.max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |best| best.0);
    });
    let mouse = Behavior::new("Mouse").sensor("smell", Whiskers { count: 4 }).discrete_actions([4]);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::default())
        .add_behavior::<Mouse>(mouse.policy(follow_the_smell))?
        .insert_resource(Cheese(Vec2::new(0.0, 3.0)));
    let mouse = (Agent::<Mouse>::default(), Position(Vec2::ZERO), LastDecision::default());
    let mouse = app.world_mut().spawn(mouse).id();

    (0..2).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    let decision = app.world().get::<LastDecision>(mouse).and_then(LastDecision::get);
    println!("{}", decision.ok_or("the mouse has not decided")?);
    Ok(())
}
