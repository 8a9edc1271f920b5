//! Cars on avian learn to find coins with rays. In a project of your own, follow `docs/tutorial.md`.
//! In Throng's checkout, run:
//!
//! ```sh
//! cargo run --release -p throng-scenes --features view,avian2d --example coins -- --train
//! cargo run --release -p throng-scenes --features view,avian2d --example coins
//! ```

use avian2d::prelude::*;
use bevy::prelude::*;
use std::f32::consts::PI;
use throng::physics_prelude::*;
use throng::policies::Draws;
use throng_sensors::prelude::*;

const MODEL: &str = "coins.onnx";
const HALF_FIELD: Vec2 = Vec2::new(40.0, 22.0);
const CARS: usize = 32;
const COINS: usize = 64;
const CAR_RADIUS: f32 = 0.6;
const COIN_RADIUS: f32 = 0.5;

#[derive(Component)]
#[require(Agent<Car>, RigidBody::Dynamic, Collider::circle(CAR_RADIUS))]
struct Car;

#[derive(Component)]
#[require(Tag::new("coin"), RigidBody::Kinematic, Collider::circle(COIN_RADIUS), Sensor)]
struct Coin;

/// What a car knows of itself, beside what its rays see.
#[derive(Observation)]
struct Speeds {
    forward: f32,
    spin: f32,
}

#[derive(Action)]
struct Controls {
    #[throng(range = -10.0..=10.0)]
    speed: f32,
    #[throng(range = -4.0..=4.0)]
    spin: f32,
}

/// The game's random numbers. They follow Throng's seed, so that a run can be repeated.
#[derive(Resource)]
struct Luck(Draws);

impl Luck {
    fn place(&mut self) -> Vec2 {
        HALF_FIELD * Vec2::new(self.0.range(-0.95..0.95), self.0.range(-0.95..0.95))
    }
}

fn main() -> Result<AppExit> {
    let training = TrainingPlugin::default().out(MODEL);
    let rays = RaySettings::default().tags(["coin"]).length(15.0).radius(0.5);
    let car = Behavior::new("Car")
        .sensor("rays", AvianRaySensor2d::new(rays)?)
        .observation::<Speeds>("speeds")
        .action::<Controls>()
        .episode_limit(1000)
        .every(4);

    let mut app = App::new();
    let car = if training.is_headless() {
        app.add_plugins((MinimalPlugins, TransformPlugin));
        car.policy(RandomPolicy) // The trainer, or the model that is being scored, takes its place.
    } else {
        app.add_plugins(DefaultPlugins);
        #[cfg(feature = "view")]
        app.add_systems(Startup, view::spawn_camera).add_systems(Update, view::draw);
        car.policy(Model::load(MODEL)?)
    };
    app.add_plugins((PhysicsPlugins::default(), ThrongPlugin::default(), training))
        .add_behavior::<Car>(car)?
        .insert_resource(Gravity::ZERO)
        .add_systems(Startup, spawn)
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, drive.in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, collect.in_set(ThrongSystems::Reward))
        .add_systems(FixedUpdate, reset.in_set(ThrongSystems::Reset));
    Ok(app.run())
}

fn spawn(mut commands: Commands, engine: Res<Engine>) {
    let mut luck = Luck(Draws::new(engine.seed()));
    for side in [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y] {
        let size = 2.0 * HALF_FIELD * side.perp().abs() + 1.0;
        let wall = Collider::rectangle(size.x, size.y);
        commands.spawn((RigidBody::Static, wall, Position(side * (HALF_FIELD + 0.5))));
    }
    for _ in 0..COINS {
        commands.spawn((Coin, Position(luck.place())));
    }
    for _ in 0..CARS {
        commands.spawn((Car, Position(luck.place())));
    }
    commands.insert_resource(luck);
}

fn observe(
    mut rows: Observations<Car>,
    cars: Query<(&Rotation, &LinearVelocity, &AngularVelocity)>,
) {
    rows.fill("speeds", &cars, |(rotation, velocity, spin)| Speeds {
        forward: velocity.dot(rotation * Vec2::Y),
        spin: spin.0,
    });
}

fn drive(
    actions: Actions,
    mut cars: Query<(&Agent<Car>, &Rotation, &mut LinearVelocity, &mut AngularVelocity)>,
) {
    for (agent, heading, mut velocity, mut spin) in &mut cars {
        if let Some(controls) = actions.read::<Controls>(agent) {
            velocity.0 = velocity.0.lerp(heading * Vec2::Y * controls.speed, 0.1);
            spin.0 = controls.spin;
        }
    }
}

fn collect(
    mut agents: Agents,
    mut luck: ResMut<Luck>,
    cars: Query<(&Agent<Car>, &Position)>,
    mut coins: Query<&mut Position, (With<Coin>, Without<Agent<Car>>)>,
) {
    for mut coin in &mut coins {
        let finder = cars.iter().find(|(_, car)| car.distance(coin.0) < CAR_RADIUS + COIN_RADIUS);
        if let Some((agent, _)) = finder {
            agents.reward(agent, 1.0);
            coin.0 = luck.place();
        }
    }
}

fn reset(
    agents: Agents,
    mut luck: ResMut<Luck>,
    mut cars: Query<(&mut Position, &mut Rotation, &mut LinearVelocity)>,
) -> Result {
    for start in agents.starting::<Car>() {
        let (mut position, mut rotation, mut velocity) = cars.get_mut(start.entity)?;
        position.0 = luck.place();
        *rotation = Rotation::radians(luck.0.range(-PI..PI));
        velocity.0 = Vec2::ZERO;
    }
    Ok(())
}

#[cfg(feature = "view")]
mod view {
    use super::*;

    pub(crate) fn spawn_camera(mut commands: Commands) {
        commands.spawn((Camera2d, Transform::from_scale(Vec3::splat(0.066))));
    }

    pub(crate) fn draw(
        mut gizmos: Gizmos,
        cars: Query<(&Position, &Rotation), With<Car>>,
        coins: Query<&Position, With<Coin>>,
    ) {
        gizmos.rect_2d(Vec2::ZERO, 2.0 * HALF_FIELD, Color::WHITE);
        for coin in &coins {
            gizmos.circle_2d(coin.0, COIN_RADIUS, Color::srgb(1.0, 0.76, 0.33));
        }
        for (car, heading) in &cars {
            let blue = Color::srgb(0.34, 0.71, 1.0);
            gizmos.circle_2d(car.0, CAR_RADIUS, blue);
            gizmos.ray_2d(car.0, heading * Vec2::Y * 2.0 * CAR_RADIUS, blue);
        }
    }
}
