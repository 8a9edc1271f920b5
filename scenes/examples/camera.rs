//! A Bevy camera feeds an image field: a moth steers towards a lamp by sight alone.
//!
//! `cargo run -p throng-scenes --features view --example camera`

use bevy::camera::visibility::RenderLayers;
use bevy::camera::{RenderTarget, ScalingMode};
use bevy::prelude::*;
use bevy::render::gpu_readback::{Readback, ReadbackComplete};
use bevy::render::render_resource::{TextureFormat, TextureUsages};
use throng::policies::{Decision, Draws};
use throng::prelude::*;
use throng_sensors::{ImageSensor, ImageSettings, ImageSource};

const SIDE: usize = 32;
/// The side of the square that the moth sees about itself.
const SIGHT: f32 = 640.0;
/// What is on this layer is for the window, and not for the moth.
const UNSEEN: RenderLayers = RenderLayers::layer(1);

struct Moth;

#[derive(Component)]
struct Lamp;

/// The camera's latest picture. Reading it back takes a frame or two, which adds to the latency.
#[derive(Component)]
struct Eye(Vec<u8>);

impl ImageSource for Eye {
    fn size(&self) -> [usize; 2] {
        [SIDE, SIDE]
    }

    fn rgba(&self) -> &[u8] {
        &self.0
    }

    /// The GPU pads each row.
    fn row_stride(&self) -> usize {
        self.0.len() / SIDE
    }
}

fn main() -> Result {
    let eye = ImageSensor::new(ImageSettings::default().width(SIDE).height(SIDE).grey(true))?;
    let moth = Behavior::new("Moth").sensor("eye", eye.image_from::<Eye>()).continuous_actions(2);
    App::new()
        .add_plugins((DefaultPlugins, ThrongPlugin::default()))
        .add_behavior::<Moth>(moth.policy(Scripted::new("to the light", to_the_light)).every(4))?
        .add_systems(Startup, spawn)
        .add_systems(FixedUpdate, (fly, move_the_lamp).chain().in_set(ThrongSystems::Act))
        .run();
    Ok(())
}

/// Heads for the middle of the brightness. A convolutional model would take the same field.
fn to_the_light(decision: &mut Decision) {
    let pixels = decision.observation.iter().enumerate();
    let pull: Vec2 = pixels
        .map(|(index, brightness)| {
            let pixel = Vec2::new((index % SIDE) as f32, (index / SIDE) as f32);
            brightness * (pixel + 0.5 - 0.5 * SIDE as f32) * Vec2::new(1.0, -1.0)
        })
        .sum();
    decision.continuous.copy_from_slice(&pull.normalize_or_zero().to_array());
}

fn spawn(mut commands: Commands, mut images: ResMut<Assets<Image>>) {
    let mut image =
        Image::new_target_texture(SIDE as u32, SIDE as u32, TextureFormat::Rgba8UnormSrgb, None);
    image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
    image.sampler = bevy::image::ImageSampler::nearest();
    let image = images.add(image);
    let camera = (
        Camera2d,
        Camera { order: -1, clear_color: Color::BLACK.into(), ..default() },
        RenderTarget::from(image.clone()),
        Projection::from(OrthographicProjection {
            scaling_mode: ScalingMode::Fixed { width: SIGHT, height: SIGHT },
            ..OrthographicProjection::default_2d()
        }),
    );
    let body = (Sprite::from_color(Color::srgb(0.3, 0.7, 1.0), Vec2::splat(20.0)), UNSEEN);
    let eye = (Eye(vec![0; 4 * SIDE * SIDE]), Readback::texture(image.clone()));
    let mut moth = commands.spawn((Agent::<Moth>::default(), body, eye, children![camera]));
    moth.observe(|picture: On<ReadbackComplete>, mut eyes: Query<&mut Eye>| -> Result {
        eyes.get_mut(picture.entity)?.0.clone_from(&picture.data);
        Ok(())
    });
    let light = Sprite::from_color(Color::srgb(1.0, 0.8, 0.3), Vec2::splat(44.0));
    commands.spawn((Lamp, light, Transform::from_xyz(120.0, -90.0, 0.0)));

    commands.spawn((Camera2d, RenderLayers::default().union(&UNSEEN)));
    let inset = Sprite { image, custom_size: Some(Vec2::splat(224.0)), ..default() };
    let caption =
        (Text2d::new("what the moth sees"), Transform::from_xyz(0.0, -130.0, 0.0), UNSEEN);
    commands.spawn((inset, Transform::from_xyz(-500.0, 220.0, 0.0), UNSEEN, children![caption]));
}

fn fly(actions: Actions, moth: Single<(&Agent<Moth>, &mut Transform)>) {
    let (agent, mut place) = moth.into_inner();
    if let Some(action) = actions.get(agent) {
        place.translation += 3.0 * Vec2::from_slice(action.continuous()).extend(0.0);
    }
}

fn move_the_lamp(
    engine: Res<Engine>,
    moth: Single<&Transform, (With<Agent<Moth>>, Without<Lamp>)>,
    mut lamp: Single<&mut Transform, With<Lamp>>,
) {
    if moth.translation.distance(lamp.translation) < 20.0 {
        let mut draws = Draws::new(engine.tick());
        lamp.translation = Vec3::new(draws.range(-140.0..140.0), draws.range(-140.0..140.0), 0.0);
        info!("the moth reached the lamp on tick {}", engine.tick());
    }
}
