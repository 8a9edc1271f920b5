//! `throng view`, and the sensors' gizmos.

use crate::support::Folder;

#[test]
fn bad_flags_are_refused() {
    let folder = Folder::new();
    folder.refuses("view balance --window 800", &["1280x720"]);
    folder.refuses("view balance --window 9x9", &["from 320 to 4096"]);
    folder.refuses("view balance --zoom nan", &["from 0.01 to 10000"]);
}

#[test]
#[cfg(not(feature = "view"))]
fn a_build_without_the_viewer_says_how_to_get_it() {
    Folder::new().refuses("view balance", &["--features view"]);
}

#[cfg(feature = "view")]
mod with_the_feature {
    use crate::support::{Folder, scene, text};
    use bevy::asset::RenderAssetUsages;
    use bevy::gizmos::{GizmoHandles, GizmoPlugin};
    use bevy::image::{CompressedImageFormats, ImageSampler, ImageType};
    use bevy::prelude::*;
    use std::any::TypeId;
    use throng_scenes::Simulation;
    use throng_sensors::{Readings, SensorGizmos, SensorGizmosPlugin};

    #[test]
    fn mistakes_are_found_before_a_window_opens() {
        let folder = Folder::new();
        folder.refuses("view balance --screenshot balance.onnx", &["balance.onnx", ".png"]);
        folder.refuses("view balance --screenshot nowhere/frame.png", &["folder does not exist"]);
        folder.refuses("view balance --agents 3 --select 3", &["no agent whose id is 3"]);
        folder.refuses("view balanse", &["balance"]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn no_display_is_an_error_and_not_a_panic() {
        let output = Folder::new().command("view balance").env_remove("DISPLAY").output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(
            text(&output.stderr).starts_with("error: cannot open a window: there is no display")
        );
    }

    /// The pixels in an area that have a colour.
    fn pixels_of(image: &Image, area: URect, color: [u8; 3]) -> Vec<Vec2> {
        let rows = area.min.y..area.max.y;
        let pixels = rows.flat_map(|y| (area.min.x..area.max.x).map(move |x| UVec2::new(x, y)));
        let has_color = |at: &UVec2| {
            let found = image.get_color_at(at.x, at.y).unwrap().to_srgba().to_u8_array();
            found.iter().zip(color).all(|(found, wanted)| found.abs_diff(wanted) <= 3)
        };
        pixels.filter(has_color).map(|at| at.as_vec2()).collect()
    }

    #[test]
    #[ignore = "needs a display"]
    fn a_rendered_frame_shows_the_walker_where_the_run_left_it() {
        let folder = Folder::new();
        // Graphics drivers write what they like to stderr.
        let output = folder.output(
            "view corridor --policy scripted --agents 1 --set start_delay=0 --ticks 4 \
             --window 1000x500 --screenshot frame.png",
        );
        assert!(output.status.success(), "{}", text(&output.stderr));
        let image = Image::from_buffer(
            &std::fs::read(folder.path("frame.png")).unwrap(),
            ImageType::Extension("png"),
            CompressedImageFormats::NONE,
            true,
            ImageSampler::Default,
            RenderAssetUsages::MAIN_WORLD,
        )
        .unwrap();
        assert_eq!(image.size(), UVec2::new(1000, 500));

        let colors = [[255, 193, 84], [88, 214, 141], [86, 182, 255]];
        let [small_goal, large_goal, walker] = colors.map(|color| {
            let pixels = pixels_of(&image, URect::new(315, 0, 1000, 500), color);
            assert!(pixels.len() > 50, "there are {} pixels of {color:?}", pixels.len());
            pixels.iter().sum::<Vec2>().x / pixels.len() as f32
        });
        // The goals are on cells 7 and 17. It starts on 10, and steps on each tick but the first.
        let cell = 7.0 + 10.0 * (walker - small_goal) / (large_goal - small_goal);
        assert!((cell - 13.0).abs() < 0.1, "the walker is on cell {cell}");
        let title = pixels_of(&image, URect::new(20, 20, 140, 50), [232, 238, 247]);
        assert!((30..1000).contains(&title.len()), "the title has {} pixels", title.len());
    }

    #[test]
    fn the_gizmos_draw_the_sensors_that_are_switched_on() {
        let mut simulation = Simulation::new(&scene("forage", 1, 10)).unwrap();
        let engine = simulation.engine();
        let agent = engine.entity(engine.behaviors().next().unwrap(), 0).unwrap();
        simulation.world_mut().entity_mut(agent).insert(Readings::default());
        simulation.run(|_| {});
        let readings =
            std::mem::take(&mut *simulation.world_mut().get_mut::<Readings>(agent).unwrap());
        let rays = readings.rays("rays").len();
        assert!(rays > 0);

        let mut app = App::new();
        let assets = AssetPlugin { watch_for_changes_override: Some(false), ..default() };
        app.add_plugins((MinimalPlugins, assets, bevy::mesh::MeshPlugin, GizmoPlugin));
        app.add_plugins(SensorGizmosPlugin::default()).world_mut().spawn(readings);
        let mut lines = |grids: bool| {
            let mut store = app.world_mut().resource_mut::<GizmoConfigStore>();
            store.config_mut::<SensorGizmos>().1.grids = grids;
            app.update();
            let handles = app.world().resource::<GizmoHandles>().handles();
            let handle = handles[&TypeId::of::<SensorGizmos>()].as_ref().unwrap();
            let drawn = app.world().resource::<Assets<GizmoAsset>>().get(handle).unwrap();
            drawn.buffer().buffer().list_positions.len() / 2
        };
        assert_eq!(lines(false), rays);
        assert!(lines(true) >= rays + 4);
    }
}
