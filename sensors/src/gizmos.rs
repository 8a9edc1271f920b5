//! Draws what agents sense with Bevy's gizmos.

use crate::{Readings, Stroke};
use bevy_app::{App, Plugin, PostUpdate};
use bevy_color::Color;
use bevy_ecs::prelude::*;
use bevy_gizmos::AppGizmoBuilder;
use bevy_gizmos::config::GizmoConfigGroup;
use bevy_gizmos::gizmos::Gizmos;
use bevy_reflect::Reflect;

/// Draws the rays, grids and entity lists of every agent that has [`Readings`], in 2-D or 3-D.
///
/// It needs Bevy's `GizmoPlugin`, which is among the `DefaultPlugins`.
///
/// ```no_run
/// # use {bevy_app::App, throng_sensors::*};
/// App::new().add_plugins(SensorGizmosPlugin::default());
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SensorGizmosPlugin;

/// Which sensors are drawn; all are by default. Change it, and the lines' width or render layers,
/// in Bevy's `GizmoConfigStore`.
#[derive(Clone, Debug, Reflect)]
#[reflect(no_auto_register)]
#[non_exhaustive]
pub struct SensorGizmos {
    /// Rays, as far as they went.
    pub rays: bool,
    /// Grids, with a cross in each cell that holds something.
    pub grids: bool,
    /// A line to each entity of a list.
    pub entity_lists: bool,
}

impl Default for SensorGizmos {
    fn default() -> Self {
        Self { rays: true, grids: true, entity_lists: true }
    }
}

impl GizmoConfigGroup for SensorGizmos {}

impl Plugin for SensorGizmosPlugin {
    fn build(&self, app: &mut App) {
        app.register_type::<SensorGizmos>();
        app.init_gizmo_group::<SensorGizmos>().add_systems(PostUpdate, draw_readings);
    }
}

fn draw_readings(mut gizmos: Gizmos<SensorGizmos>, agents: Query<&Readings>) {
    if !gizmos.config.enabled {
        return;
    }
    let &SensorGizmos { rays, grids, entity_lists } = gizmos.config_ext;
    for readings in &agents {
        readings.trace(|from, to, stroke| {
            let is_shown = match stroke {
                Stroke::Hit | Stroke::Miss => rays,
                Stroke::Grid | Stroke::Occupied => grids,
                Stroke::Neighbor => entity_lists,
            };
            if is_shown {
                let [red, green, blue, alpha] = stroke.color();
                gizmos.line(from, to, Color::srgba_u8(red, green, blue, alpha));
            }
        });
    }
}
