//! Hands the viewer's triangles and labels to Bevy: one mesh, and a pool of texts.

use super::sheet::Label;
use super::viewer::Viewer;
use crate::Canvas;
use crate::drawing::palette::{NIGHT, Rgba};
use bevy::asset::RenderAssetUsages;
use bevy::camera::visibility::NoFrustumCulling;
use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::mesh::{Indices, PrimitiveTopology};
use bevy::prelude::*;
use bevy::sprite::Anchor;

fn color([red, green, blue, alpha]: Rgba) -> Color {
    Color::srgba_u8(red, green, blue, alpha)
}

pub(super) fn spawn(
    mut commands: Commands,
    meshes: Res<Assets<Mesh>>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    commands.insert_resource(ClearColor(color(NIGHT)));
    commands.spawn((Camera2d, Tonemapping::None));
    let material = MeshMaterial2d(materials.add(ColorMaterial::default()));
    commands.spawn((Mesh2d(meshes.reserve_handle()), material, NoFrustumCulling));
}

pub(super) fn present(
    mut commands: Commands,
    viewer: NonSend<Viewer>,
    mut meshes: ResMut<Assets<Mesh>>,
    surface: Single<&Mesh2d>,
    mut texts: Query<(&mut Text2d, &mut TextFont, &mut TextColor, &mut Transform)>,
    mut pool: Local<Vec<Entity>>,
) -> Result {
    meshes.insert(surface.id(), mesh_of(&[&viewer.canvas, &viewer.sheet.canvas]))?;
    let (labels, blank) = (&viewer.sheet.labels, Label::default());
    let top_left = 0.5 * viewer.lens.window * Vec2::new(-1.0, 1.0);
    for index in 0..labels.len().max(pool.len()) {
        let label = labels.get(index).unwrap_or(&blank);
        let place = (top_left + label.corner.round() * Vec2::new(1.0, -1.0)).extend(1.0);
        let wanted = (
            Text2d::new(&label.text),
            TextFont::from_font_size(label.size),
            TextColor(color(label.color)),
            Transform::from_translation(place),
        );
        let Some(&entity) = pool.get(index) else {
            pool.push(commands.spawn((wanted, Anchor::TOP_LEFT)).id());
            continue;
        };
        // A text that changes is laid out again, which is slow.
        let (mut text, mut font, mut tint, mut transform) = texts.get_mut(entity)?;
        if text.0 != label.text {
            *text = wanted.0;
        }
        font.set_if_neq(wanted.1);
        tint.set_if_neq(wanted.2);
        transform.set_if_neq(wanted.3);
    }
    Ok(())
}

fn mesh_of(layers: &[&Canvas]) -> Mesh {
    let linear: [f32; 256] = std::array::from_fn(|byte| Srgba::gamma_function(byte as f32 / 255.0));
    // Bevy cannot draw an empty mesh, so it starts with a triangle of no area.
    let (mut positions, mut colors, mut indices) = (vec![[0.0; 3]], vec![[0.0; 4]], vec![0; 3]);
    for canvas in layers {
        let first = positions.len() as u32;
        indices.extend(canvas.triangles.as_flattened().iter().map(|index| first + index));
        positions.extend(canvas.vertices.iter().map(|(at, _)| [at.x, at.y, 0.0]));
        colors.extend(canvas.vertices.iter().map(|&(_, [red, green, blue, alpha])| {
            let [red, green, blue] = [red, green, blue].map(|byte| linear[usize::from(byte)]);
            [red, green, blue, f32::from(alpha) / 255.0]
        }));
    }
    Mesh::new(PrimitiveTopology::TriangleList, RenderAssetUsages::RENDER_WORLD)
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
        .with_inserted_indices(Indices::U32(indices))
}
