//! The systems that watch models allocate nothing while no file changes.

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

mod assets {
    use super::ALLOCATOR;
    use bevy_app::{App, PreUpdate, TaskPoolPlugin};
    use bevy_asset::{AssetPlugin, AssetServer, AssetTrackingSystems};
    use bevy_ecs::prelude::*;
    use bevy_ecs::schedule::SingleThreadedExecutor;
    use std::time::Duration;
    use throng::PolicyAssetSystems;
    use throng::prelude::*;

    #[derive(Resource, Default)]
    struct Allocations {
        before: usize,
        in_frame: usize,
    }

    fn allocations() -> usize {
        let stats = ALLOCATOR.stats();
        stats.allocations + stats.reallocations
    }

    #[test]
    fn a_frame_with_no_change_allocates_nothing() {
        let file_path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/assets").to_owned();
        let mut app = App::new();
        app.add_plugins((
            TaskPoolPlugin::default(),
            AssetPlugin { file_path, ..Default::default() },
        ));
        app.add_plugins(ThrongPlugin::default());
        let begin = |mut counts: ResMut<Allocations>| counts.before = allocations();
        let end = |mut counts: ResMut<Allocations>| counts.in_frame = allocations() - counts.before;
        app.init_resource::<Allocations>();
        app.add_systems(PreUpdate, begin.after(AssetTrackingSystems).before(PolicyAssetSystems));
        app.add_systems(PreUpdate, end.after(PolicyAssetSystems));
        app.edit_schedule(PreUpdate, |schedule| {
            schedule.set_executor(SingleThreadedExecutor::new());
        });

        let server = app.world().resource::<AssetServer>().clone();
        assert!(server.watching_for_changes());
        let model = server.load("homing.onnx");
        let behavior = Behavior::new("Brain").field("offset", 2).continuous_actions(2);
        app.world_mut().add_behavior::<()>(behavior.policy_asset(model.clone())).unwrap();
        while !server.is_loaded(&model) {
            assert!(!server.load_state(&model).is_failed());
            std::thread::sleep(Duration::from_millis(2));
            app.update();
        }

        // The count includes Bevy's watcher threads, which allocate when they hear of the load.
        let is_quiet = |_| {
            app.update();
            app.world().resource::<Allocations>().in_frame == 0
        };
        let quiet_frames = (0..1000).map(is_quiet).filter(|&is_quiet| is_quiet).count();
        assert!(quiet_frames >= 900, "only {quiet_frames} of 1,000 frames allocated nothing");
    }
}
