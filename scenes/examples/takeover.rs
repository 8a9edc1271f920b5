//! A small game on avian, in which the player can take over an agent: race the others to the coins.
//!
//! `cargo run -p throng-scenes --features view,avian2d --example takeover`

use avian2d::prelude::*;
use bevy::prelude::*;
use throng::Overrides;
use throng::policies::{Decision, Draws};
use throng::prelude::*;
use throng_sensors::{AvianRaySensor2d, RaySettings, Readings, SensorGizmosPlugin, Tag};

const HALF_FIELD: Vec2 = Vec2::new(560.0, 280.0);
const CARS: usize = 5;
const COINS: u64 = 12;
const CAR_RADIUS: f32 = 16.0;
const COIN_RADIUS: f32 = 10.0;
const POLICY_COLOR: Color = Color::srgb(0.34, 0.71, 1.0);
const PLAYER_COLOR: Color = Color::srgb(1.0, 0.42, 0.42);

#[derive(Component, Default)]
struct Car {
    coins: u32,
}

#[derive(Component)]
struct Coin;

/// Which car the player drives, if any.
#[derive(Resource, Default)]
struct Driven(Option<usize>);

/// The cars, in the order in which Tab goes through them.
#[derive(Resource)]
struct Cars(Vec<Entity>);

fn main() -> Result {
    let rays = RaySettings::default().tags(["coin"]).length(260.0).radius(8.0);
    let angles = rays.degrees().collect::<Vec<_>>();
    let car =
        Behavior::new("Car").sensor("rays", AvianRaySensor2d::new(rays)?).continuous_actions(2);
    let script = Scripted::new("coin seeker", move |decision| seek(&angles, decision));
    App::new()
        .add_plugins((DefaultPlugins, PhysicsPlugins::default().with_length_unit(30.0)))
        .add_plugins((ThrongPlugin::default(), SensorGizmosPlugin::default()))
        .add_behavior::<Car>(car.policy(script).every(3).latency(1))?
        .insert_resource(ClearColor(Color::srgb_u8(13, 17, 25)))
        .insert_resource(Gravity::ZERO)
        .init_resource::<Driven>()
        .add_systems(Startup, spawn)
        .add_systems(Update, (take_over, show_the_score).chain())
        .add_systems(FixedUpdate, drive.in_set(ThrongSystems::Act))
        .add_systems(FixedUpdate, collect.in_set(ThrongSystems::Reward))
        .run();
    Ok(())
}

/// The keys write the same action as the policy does, so `drive` need not know who is in control.
fn take_over(
    keys: Res<ButtonInput<KeyCode>>,
    cars: Res<Cars>,
    mut driven: ResMut<Driven>,
    mut overrides: Overrides,
    mut commands: Commands,
    agents: Query<&Agent<Car>>,
) -> Result {
    if keys.any_just_pressed([KeyCode::Tab, KeyCode::Escape]) {
        if let Some(car) = driven.0.map(|index| cars.0[index]) {
            overrides.release(agents.get(car)?);
            commands.entity(car).insert(Readings::default());
        }
        let next = driven.0.map_or(0, |index| (index + 1) % CARS);
        driven.0 = keys.just_pressed(KeyCode::Tab).then_some(next);
    }
    if let Some(car) = driven.0.map(|index| cars.0[index]) {
        let axis = |less, more| f32::from(keys.pressed(more)) - f32::from(keys.pressed(less));
        let throttle = axis(KeyCode::ArrowDown, KeyCode::ArrowUp);
        let turn = axis(KeyCode::ArrowRight, KeyCode::ArrowLeft);
        overrides.set(agents.get(car)?, &[throttle, turn], &[])?;
        // It senses nothing while it is driven, so its last rays are not worth drawing.
        commands.entity(car).remove::<Readings>();
    }
    Ok(())
}

/// Turns to the nearest coin in sight, or else away from what is close ahead.
fn seek(angles: &[f32], decision: &mut Decision) {
    // For each ray: whether it hit a coin, whether it missed, and how far it went.
    let rays = decision.observation.as_chunks::<3>().0;
    let coins = rays.iter().zip(angles).filter(|([coin, ..], _)| *coin == 1.0);
    let action = match coins.min_by(|a, b| a.0[2].total_cmp(&b.0[2])) {
        Some((_, degrees)) => [0.8, degrees / 40.0],
        None if rays[..3].iter().any(|ray| ray[2] < 0.3) => [0.2, 1.0],
        None => [0.8, 0.0],
    };
    decision.continuous.copy_from_slice(&action);
}

fn drive(
    actions: Actions,
    mut cars: Query<(&Agent<Car>, &Rotation, &mut LinearVelocity, &mut AngularVelocity)>,
) {
    for (agent, rotation, mut velocity, mut spin) in &mut cars {
        let Some(&[throttle, turn]) = actions.get(agent).map(|it| it.continuous()) else {
            continue;
        };
        velocity.0 = velocity.0.lerp(rotation * Vec2::Y * 240.0 * throttle, 0.1);
        spin.0 = 4.0 * turn.clamp(-1.0, 1.0);
    }
}

fn collect(
    mut agents: Agents,
    mut cars: Query<(&Agent<Car>, &mut Car, &Position)>,
    mut coins: Query<&mut Transform, With<Coin>>,
) {
    let mut draws = Draws::new(agents.tick());
    for mut coin in &mut coins {
        let reaches = |at: &Position| at.distance(coin.translation.xy()) < CAR_RADIUS + COIN_RADIUS;
        if let Some((agent, mut car, _)) = cars.iter_mut().find(|(.., at)| reaches(at)) {
            car.coins += 1;
            agents.reward(agent, 1.0);
            *coin = anywhere(&mut draws);
        }
    }
}

fn anywhere(draws: &mut Draws) -> Transform {
    let part = Vec2::new(draws.range(-0.9..0.9), draws.range(-0.9..0.9));
    Transform::from_translation((part * HALF_FIELD).extend(0.0))
}

fn spawn(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    commands.spawn(Camera2d);
    commands.spawn((Text2d::default(), Transform::from_xyz(0.0, HALF_FIELD.y + 45.0, 0.0)));
    for side in [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y] {
        let size = 2.0 * HALF_FIELD * side.perp().abs() + 12.0;
        let look = Sprite::from_color(Color::srgb_u8(72, 87, 112), size);
        let place = Transform::from_translation((side * HALF_FIELD).extend(0.0));
        commands.spawn((RigidBody::Static, Collider::rectangle(size.x, size.y), look, place));
    }
    let mut draws = Draws::new(0);
    let gold = materials.add(Color::srgb(1.0, 0.76, 0.33));
    let look = (Mesh2d(meshes.add(Circle::new(COIN_RADIUS))), MeshMaterial2d(gold));
    for _ in 0..COINS {
        let body = (RigidBody::Kinematic, Collider::circle(COIN_RADIUS), avian2d::prelude::Sensor);
        commands.spawn((Coin, Tag::new("coin"), body, look.clone(), anywhere(&mut draws)));
    }
    let corners = [(0.0, 1.2), (-0.8, -0.8), (0.8, -0.8)].map(|at| CAR_RADIUS * Vec2::from(at));
    let dart = Mesh2d(meshes.add(Triangle2d { vertices: corners }));
    let cars = (0..CARS).map(|_| {
        let agent = (Agent::<Car>::default(), Car::default(), Readings::default());
        let look = (dart.clone(), MeshMaterial2d(materials.add(POLICY_COLOR)));
        let body = (RigidBody::Dynamic, Collider::circle(CAR_RADIUS), anywhere(&mut draws));
        commands.spawn((agent, look, body)).id()
    });
    let cars = Cars(cars.collect());
    commands.insert_resource(cars);
}

fn show_the_score(
    cars: Res<Cars>,
    driven: Res<Driven>,
    looks: Query<(&Car, &MeshMaterial2d<ColorMaterial>)>,
    mut materials: ResMut<Assets<ColorMaterial>>,
    mut text: Single<&mut Text2d>,
) {
    text.0 = "Tab: take over a car   arrows: drive   Esc: let go\ncoins:".into();
    for (index, (car, material)) in looks.iter_many(&cars.0).enumerate() {
        let is_driven = driven.0 == Some(index);
        text.0 +=
            &if is_driven { format!(" [{}]", car.coins) } else { format!("  {} ", car.coins) };
        if let Some(mut material) = materials.get_mut(material).filter(|_| driven.is_changed()) {
            material.color = if is_driven { PLAYER_COLOR } else { POLICY_COLOR };
        }
    }
}
